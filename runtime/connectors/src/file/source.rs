//! Reads files, each as one partition.

use std::fs::File;
use std::iter;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::StringArray;
use glob::Pattern;
use millrace_dataflow::{Context, Fault, Fetch, Fetched, Guarantee, Lane, Partition, Position};
use millrace_dataflow::{Progress, Reader, Result, Source};
use millrace_formats::{Chunk, FileDecoder, FilePosition, FormatError};
use serde::{Deserialize, Serialize};

use super::{cannot, listing};
use crate::rows::payloads;
use crate::{Metadata, RowShape, SettingError, position};

/// Reads files to their end.
pub struct FileSource {
    base: PathBuf,
    pattern: String,
    shape: RowShape,
}

impl FileSource {
    /// The metadata that it offers.
    pub const METADATA: &[Metadata] = &[Metadata::File, Metadata::Payload];

    /// A source of the file, directory or glob `pattern`, which starts at `base`.
    pub fn new(base: &Path, pattern: &str, shape: RowShape) -> Result<Self, SettingError> {
        if pattern.is_empty() {
            return Err(SettingError::new("path", "name a file, a directory or a glob"));
        }
        if let Err(error) = Pattern::new(pattern) {
            let message = format!("{}; write `[[]` for a bracket and `[*]` for a star", error.msg);
            return Err(SettingError::new("path", message));
        }
        Ok(Self { base: base.to_owned(), pattern: pattern.to_owned(), shape })
    }
}

impl Source for FileSource {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn partitions(&self) -> Result<Vec<String>> {
        listing::list(&self.base, &self.pattern)
    }

    fn open(&self, _: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        let files = partitions.iter().enumerate().map(|(index, partition)| {
            let Partition { name, number, .. } = partition;
            Ok(Input {
                path: self.base.join(name),
                lane: Lane { name: name.clone(), partition: index, spread: *number },
                bookmark: position::saved(partition)?.unwrap_or_default(),
                decoder: None,
            })
        });
        let files = files.collect::<Result<_>>()?;
        Ok(Box::new(FileReader { shape: self.shape.clone(), files, current: 0 }))
    }
}

/// A file's position.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Bookmark {
    offset: u64,
    line: u64,
    finished: bool,
}

/// One file, which is open only from its first read to its end.
struct Input {
    path: PathBuf,
    lane: Lane,
    bookmark: Bookmark,
    decoder: Option<FileDecoder>,
}

impl Input {
    fn next_chunk(&mut self, shape: &RowShape) -> Result<Option<Chunk>> {
        let Bookmark { offset, line, finished } = self.bookmark;
        if finished {
            return Ok(None);
        }
        let fault = |error| match error {
            FormatError::Io(cause) => cannot("read", &self.path)(cause),
            other => Fault::fatal(other).context(format!("cannot read {}", self.lane.name)),
        };
        let mut decoder = match self.decoder.take() {
            Some(decoder) => decoder,
            None => {
                let file = File::open(&self.path).map_err(cannot("open", &self.path))?;
                shape.decoding.file(file, FilePosition { offset, line }).map_err(fault)?
            }
        };
        let chunk = decoder.next_chunk().map_err(fault)?;
        let FilePosition { offset, line } = decoder.position();
        self.bookmark = Bookmark { offset, line, finished: chunk.is_none() };
        self.decoder = chunk.is_some().then_some(decoder);
        Ok(chunk)
    }
}

struct FileReader {
    shape: RowShape,
    files: Vec<Input>,
    current: usize,
}

impl Reader for FileReader {
    fn read(&mut self, _: Duration) -> Result<Option<Fetched>> {
        while let Some(file) = self.files.get_mut(self.current) {
            let Some(Chunk { records, lines, decoded }) = file.next_chunk(&self.shape)? else {
                self.current += 1;
                continue;
            };
            let names = || iter::repeat_n(&file.lane.name, records.len());
            let rows = self.shape.rows(&decoded, |metadata| match metadata {
                Metadata::File => Arc::new(StringArray::from_iter_values(names())),
                Metadata::Payload => payloads(&records),
                other => unreachable!("files have no {other:?}"),
            })?;
            let fetch = Fetch::from_lane(file.lane.clone(), lines, Some(records));
            let failures = decoded.failures;
            return Ok(Some(Fetched { fetch, rows, failures, arrivals: None, skipped: 0 }));
        }
        Ok(None)
    }

    fn progress(&self, partition: usize) -> Progress {
        if self.files[partition].bookmark.finished { Progress::Finished } else { Progress::Behind }
    }

    fn position(&self, partition: usize) -> Position {
        serde_json::json!(self.files[partition].bookmark)
    }
}
