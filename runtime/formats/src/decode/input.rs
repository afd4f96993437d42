//! A file's text, read in blocks that records can share.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::contents::{Contents, skip};
use super::frame::Window;
use crate::FormatError;

/// Reads a file as UTF-8, whatever its byte-order mark. Offsets count bytes of that UTF-8.
pub(super) struct Input {
    contents: Contents,
    reader: Box<dyn Read + Send>,
    unread: Bytes,
    /// The offset of `unread`.
    offset: u64,
    is_exhausted: bool,
}

impl Input {
    pub fn new(contents: Contents) -> Result<Self, FormatError> {
        // Invalid UTF-8 passes through, so that it fails its record rather than being replaced.
        let reader = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(contents.reader(0)?);
        let reader = Box::new(reader);
        Ok(Self { contents, reader, unread: Bytes::new(), offset: 0, is_exhausted: false })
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
        let added = (&mut self.reader).take(length as u64).read_to_end(&mut block)?;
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
        if beyond > 0 && self.is_verbatim()? {
            self.reader = self.contents.reader(offset)?;
            return Ok(());
        }
        skip(&mut self.reader, beyond)
    }

    /// Whether offsets in the text are offsets in the file. No byte-order mark starts with ASCII.
    fn is_verbatim(&self) -> io::Result<bool> {
        let first = self.contents.stored_at::<1>(0)?;
        Ok(!self.contents.is_compressed() && first.is_none_or(|first| first.is_ascii()))
    }
}
