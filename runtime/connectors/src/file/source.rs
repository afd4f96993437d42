//! Reads files, each as one partition.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use glob::Pattern;
use millrace_dataflow::{Context, Fetched, Guarantee, Lane, Partition, Position, Progress};
use millrace_dataflow::{Reader, Result, Source};

use super::input::Input;
use super::listing;
use super::watch::WatchedSource;
use crate::{Metadata, RowShape, SettingError, position};

/// So many held files stay open. A compressed one that is closed must be unpacked again so far.
const MAX_RESTING_FILES: usize = 64;

/// Reads files to their end.
#[derive(Clone)]
pub struct FileSource {
    pub(super) base: PathBuf,
    pub(super) pattern: String,
    pub(super) shape: RowShape,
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

    /// An endless source of the same files, each read once it has not changed for `settle`.
    pub fn watched(self, settle: Duration) -> impl Source {
        WatchedSource { files: self, settle }
    }
}

impl Source for FileSource {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn is_replayable(&self) -> bool {
        true
    }

    fn partitions(&self) -> Result<Vec<String>> {
        listing::list(&self.base, &self.pattern)
    }

    fn open(&self, _: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        let files = partitions.iter().enumerate().map(|(index, partition)| {
            let Partition { name, number, .. } = partition;
            let lane = Lane { name: name.clone(), partition: index, spread: *number };
            Ok(Input::new(&self.base, lane, position::saved(partition)?.unwrap_or_default()))
        });
        let files = files.collect::<Result<_>>()?;
        let (readable, resting) = ((0..partitions.len()).collect(), BTreeSet::new());
        Ok(Box::new(FileReader { shape: self.shape.clone(), files, readable, resting }))
    }
}

struct FileReader {
    shape: RowShape,
    files: Vec<Input>,
    /// Those that are neither held nor known to be finished.
    readable: BTreeSet<usize>,
    /// Those that are held and still open.
    resting: BTreeSet<usize>,
}

impl Reader for FileReader {
    fn read(&mut self, _: Duration) -> Result<Option<Fetched>> {
        while let Some(file) = self.readable.first().map(|&first| &mut self.files[first]) {
            match file.next_chunk(&self.shape).map_err(|error| file.fault(error))? {
                Some(chunk) => return file.fetched(chunk, &self.shape).map(Some),
                None => drop(self.readable.pop_first()),
            }
        }
        Ok(None)
    }

    fn hold(&mut self, partition: usize, is_held: bool) {
        if !is_held {
            self.readable.insert(partition);
            self.resting.remove(&partition);
        } else if self.readable.remove(&partition) && self.resting.len() < MAX_RESTING_FILES {
            self.resting.insert(partition);
        } else {
            self.files[partition].close();
        }
    }

    fn progress(&self, partition: usize) -> Progress {
        if self.files[partition].bookmark.finished { Progress::Finished } else { Progress::Behind }
    }

    fn position(&self, partition: usize) -> Position {
        serde_json::json!(self.files[partition].bookmark)
    }
}
