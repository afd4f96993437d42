//! The bytes of a file, decompressed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::{Compression, FormatError};

/// A file as far as it went when it was opened, so that what is being appended is not read.
#[derive(Clone)]
pub struct Contents {
    file: Arc<File>,
    length: u64,
    compression: Option<Compression>,
}

impl Contents {
    /// The contents of a file that has just been opened.
    pub fn new(file: File, compression: Option<Compression>) -> io::Result<Self> {
        let metadata = file.metadata()?;
        // A pipe has no length.
        let length = if metadata.is_file() { metadata.len() } else { u64::MAX };
        Ok(Self { file: file.into(), length, compression: compression.filter(|_| length > 0) })
    }

    /// The file as it is stored.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Its length as it is stored.
    pub fn length(&self) -> u64 {
        self.length
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.compression.is_some()
    }

    /// The same file, not to be decompressed.
    pub(super) fn stored(self) -> Self {
        Self { compression: None, ..self }
    }

    /// `N` bytes as they are stored at `offset`, if there are so many.
    pub(crate) fn stored_at<const N: usize>(&self, offset: u64) -> io::Result<Option<[u8; N]>> {
        let mut bytes = [0; N];
        Ok((self.file.read_at(&mut bytes, offset)? == N).then_some(bytes))
    }

    /// The bytes from `offset` on. Any earlier reader must no longer be used.
    pub(super) fn reader(&self, offset: u64) -> Result<Box<dyn Read + Send>, FormatError> {
        let start = if self.is_compressed() { 0 } else { offset };
        let mut file = Arc::clone(&self.file);
        if offset > 0 {
            file.seek(SeekFrom::Start(start))?;
        }
        let stored = file.take(self.length.checked_sub(start).ok_or(FormatError::Shrunk)?);
        let Some(compression) = self.compression else { return Ok(Box::new(stored)) };
        let mut reader = compression.decoder(stored)?;
        skip(&mut reader, offset)?;
        Ok(reader)
    }

    pub(crate) fn stream(&self, offset: u64) -> Result<ByteStream, FormatError> {
        Ok(ByteStream { reader: BufReader::with_capacity(64 << 10, self.reader(offset)?), offset })
    }
}

/// Passes over bytes that an earlier run has read.
pub(super) fn skip(reader: impl Read, length: u64) -> Result<(), FormatError> {
    let skipped = io::copy(&mut reader.take(length), &mut io::sink())?;
    if skipped == length { Ok(()) } else { Err(FormatError::Shrunk) }
}

/// Reads the parts of a binary file, which is truncated if it ends within one.
pub(crate) struct ByteStream {
    reader: BufReader<Box<dyn Read + Send>>,
    offset: u64,
}

impl ByteStream {
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn is_at_end(&mut self) -> io::Result<bool> {
        Ok(self.reader.fill_buf()?.is_empty())
    }

    pub fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.reader.read_exact(&mut bytes)?;
        self.offset += N as u64;
        Ok(bytes)
    }

    pub fn append_to(&mut self, bytes: &mut Vec<u8>, length: usize) -> io::Result<()> {
        let start = bytes.len();
        bytes.resize(start + length, 0);
        self.reader.read_exact(&mut bytes[start..])?;
        self.offset += length as u64;
        Ok(())
    }

    pub fn varint(&mut self) -> io::Result<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let [byte] = self.array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(io::Error::other("a number has more than 64 bits"))
    }
}
