//! Reading one file.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, iter};

use arrow::array::StringArray;
use millrace_dataflow::{Fault, Fetch, Fetched, Lane, Result};
use millrace_formats::{Chunk, Compression, Contents, Decoding, FileDecoder, FilePosition};
use millrace_formats::{Format, FormatError};
use serde::{Deserialize, Serialize};

use super::cannot;
use crate::rows::payloads;
use crate::{Metadata, RowShape, format_fault};

/// A file's position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub offset: u64,
    pub line: u64,
    pub finished: bool,
}

/// One file, which is open at most from its first read to its end.
pub(super) struct Input {
    path: PathBuf,
    pub lane: Lane,
    pub bookmark: Bookmark,
    decoder: Option<FileDecoder>,
}

impl Input {
    /// The file that `lane` is named after.
    pub fn new(base: &Path, lane: Lane, bookmark: Bookmark) -> Self {
        Self { path: base.join(&lane.name), lane, bookmark, decoder: None }
    }

    pub fn open(&self) -> io::Result<Contents> {
        Contents::new(File::open(&self.path)?, Compression::of(&self.path))
    }

    pub fn decoding(&self, shape: &RowShape) -> Decoding {
        shape.decoding.for_file(&self.path)
    }

    /// Gets ready to decode `contents` from the bookmark on.
    pub fn start(&mut self, contents: Contents, shape: &RowShape) -> Result<(), FormatError> {
        let Bookmark { offset, line, .. } = self.bookmark;
        let decoding = self.decoding(shape);
        if *decoding.format() == Format::Parquet && shape.metadata.contains(&Metadata::Payload) {
            return Err(FormatError::Schema("Parquet has no metadata `payload`".to_owned()));
        }
        self.decoder = Some(decoding.file(contents, FilePosition { offset, line })?);
        Ok(())
    }

    /// After an error, the bookmark is still that of the last chunk.
    pub fn next_chunk(&mut self, shape: &RowShape) -> Result<Option<Chunk>, FormatError> {
        if self.decoder.is_none() && !self.bookmark.finished {
            self.start(self.open()?, shape)?;
        }
        let Some(mut decoder) = self.decoder.take() else { return Ok(None) };
        let chunk = decoder.next_chunk()?;
        let FilePosition { offset, line } = decoder.position();
        self.bookmark = Bookmark { offset, line, finished: chunk.is_none() };
        self.decoder = chunk.is_some().then_some(decoder);
        Ok(chunk)
    }

    /// Frees its buffers and its handle. The next read goes on from the bookmark.
    pub fn close(&mut self) {
        self.decoder = None;
    }

    pub fn fetched(&self, chunk: Chunk, shape: &RowShape) -> Result<Fetched> {
        let Chunk { records, lines, decoded } = chunk;
        let names = || iter::repeat_n(&self.lane.name, lines.len());
        let rows = shape.rows(&decoded, |metadata| match (metadata, &records) {
            (Metadata::File, _) => Arc::new(StringArray::from_iter_values(names())),
            (Metadata::Payload, Some(records)) => payloads(records),
            (other, _) => unreachable!("these files have no {other:?}"),
        })?;
        let fetch = Fetch::from_lane(self.lane.clone(), lines, records);
        Ok(Fetched { fetch, rows, failures: decoded.failures, arrivals: None, skipped: 0 })
    }

    pub fn fault(&self, error: FormatError) -> Fault {
        match error {
            FormatError::Io(cause) => cannot("read", &self.path)(cause),
            other => format_fault(other).context(format!("cannot read {}", self.lane.name)),
        }
    }
}
