//! A file's text, read in blocks that records can share.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::frame::Window;
use crate::FormatError;

/// Reads a file as UTF-8, whatever its byte-order mark. Offsets count bytes of that UTF-8.
pub(super) struct Input {
    file: Arc<File>,
    reader: DecodeReaderBytes<Arc<File>, Vec<u8>>,
    unread: Bytes,
    /// The offset of `unread`.
    offset: u64,
    is_exhausted: bool,
}

impl Input {
    pub fn new(file: File) -> Self {
        let file = Arc::new(file);
        // Invalid UTF-8 passes through, so that it fails its record rather than being replaced.
        let reader = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(Arc::clone(&file));
        Self { file, reader, unread: Bytes::new(), offset: 0, is_exhausted: false }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// What has been read but not taken.
    pub fn window(&self) -> Window<'_> {
        Window { text: &self.unread, is_last: self.is_exhausted }
    }

    /// Takes the first `length` bytes of the window.
    pub fn take(&mut self, length: usize) -> Bytes {
        self.offset += length as u64;
        self.unread.split_to(length)
    }

    /// Adds `length` bytes to the window, or all that are left.
    pub fn read(&mut self, length: usize) -> io::Result<()> {
        let mut block = Vec::with_capacity(self.unread.len() + length);
        block.extend_from_slice(&self.unread);
        let added = self.reader.by_ref().take(length as u64).read_to_end(&mut block)?;
        self.is_exhausted = added < length;
        self.unread = block.into();
        Ok(())
    }

    /// Moves the window's start forward to `offset`.
    pub fn skip_to(&mut self, offset: u64) -> Result<(), FormatError> {
        let distance = offset - self.offset;
        let in_window = distance.min(self.unread.len() as u64);
        self.unread.advance(in_window as usize);
        self.offset = offset;

        let beyond = distance - in_window;
        let is_reached = if beyond == 0 {
            true
        } else if self.is_verbatim()? {
            self.file.seek(SeekFrom::Start(offset))? <= self.file.metadata()?.len()
        } else {
            io::copy(&mut self.reader.by_ref().take(beyond), &mut io::sink())? == beyond
        };
        if is_reached { Ok(()) } else { Err(FormatError::Shrunk { offset }) }
    }

    /// Whether offsets in the text are offsets in the file. No byte-order mark starts with ASCII.
    fn is_verbatim(&mut self) -> io::Result<bool> {
        let position = self.file.stream_position()?;
        let mut first = [0];
        self.file.rewind()?;
        let length = self.file.read(&mut first)?;
        self.file.seek(SeekFrom::Start(position))?;
        Ok(first[..length].is_ascii())
    }
}
