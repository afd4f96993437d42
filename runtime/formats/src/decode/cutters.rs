//! Cutting files that are not text into records.

use std::io::Read;

use super::file::{Cut, Cutter, MAX_CHUNK_RECORDS};
use super::{ByteStream, Contents, FilePosition, MAX_RECORD_BYTES};
use crate::{FormatError, Records};

const CHUNK_BYTES: usize = 1 << 20;

/// The file is one record.
pub(super) struct Whole {
    contents: Contents,
    position: FilePosition,
    is_read: bool,
}

impl Whole {
    /// A file that has grown since `from` is another record.
    pub fn new(contents: Contents, from: FilePosition) -> Self {
        Self {
            is_read: from.line > 0 && from.offset >= contents.length(),
            contents,
            position: from,
        }
    }
}

impl Cutter for Whole {
    fn next_cut(&mut self) -> Result<Option<Cut>, FormatError> {
        if self.is_read {
            return Ok(None);
        }
        let mut record = Vec::new();
        let mut reader = self.contents.reader(0)?.take(MAX_RECORD_BYTES as u64 + 1);
        if reader.read_to_end(&mut record)? > MAX_RECORD_BYTES {
            return Err(FormatError::RecordTooLong { line: 1 });
        }
        (self.position, self.is_read) =
            (FilePosition { offset: record.len() as u64, line: 1 }, true);
        Ok(Some(Cut::single(record.into(), 1, None)))
    }

    fn position(&self) -> FilePosition {
        self.position
    }
}

/// Each record follows its length, which is a varint.
pub(super) struct Delimited {
    stream: ByteStream,
    done: u64,
}

impl Delimited {
    pub fn open(contents: &Contents, from: FilePosition) -> Result<Self, FormatError> {
        Ok(Self { stream: contents.stream(from.offset)?, done: from.line })
    }
}

impl Cutter for Delimited {
    fn next_cut(&mut self) -> Result<Option<Cut>, FormatError> {
        let (mut data, mut ranges, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        while lines.len() < MAX_CHUNK_RECORDS
            && data.len() < CHUNK_BYTES
            && !self.stream.is_at_end()?
        {
            let (start, length) = (data.len(), self.stream.varint()?);
            self.done += 1;
            if length > MAX_RECORD_BYTES as u64 {
                return Err(FormatError::RecordTooLong { line: self.done });
            }
            self.stream.append_to(&mut data, length as usize)?;
            ranges.push(start..data.len());
            lines.push(self.done);
        }
        let records = Records::new(data.into(), ranges);
        Ok((!lines.is_empty()).then_some(Cut { records, lines, refusal: None }))
    }

    fn position(&self) -> FilePosition {
        FilePosition { offset: self.stream.offset(), line: self.done }
    }
}
