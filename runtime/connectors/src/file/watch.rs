//! Reads files as they arrive.
//!
//! The engine deals partitions out when a job starts, so all the files are one partition, whose
//! position is the [`Ledger`]. Each file is still a lane of its own.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use millrace_dataflow::{Context, Fetch, Fetched, Guarantee, Lane, Partition, Position};
use millrace_dataflow::{Progress, Reader, Result, Source};
use millrace_formats::{Chunk, Contents, Failure, FormatError};
use tracing::warn;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::input::{Bookmark, Input};
use super::ledger::{Entry, Ledger, Stamp};
use super::{FileSource, listing};
use crate::position;

const LIST_EVERY: Duration = Duration::from_millis(200);
/// A large directory is listed less often, so that listing takes a twentieth of the time at most.
const REST_PER_LISTING: u32 = 20;

#[derive(Clone)]
pub(super) struct WatchedSource {
    pub files: FileSource,
    pub settle: Duration,
}

impl Source for WatchedSource {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn partitions(&self) -> Result<Vec<String>> {
        Ok(vec!["files".to_owned()])
    }

    fn open(&self, _: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        let ledger = Ledger::new(position::saved(&partitions[0])?.unwrap_or_default(), self.settle);
        let (files, now) = (self.files.clone(), Instant::now());
        let mut watcher = Watcher {
            files,
            ledger,
            listed: now,
            list_at: now,
            is_missing: false,
            current: None,
            is_one_of_several: false,
        };
        watcher.list()?;
        Ok(Box::new(watcher))
    }
}

struct Watcher {
    files: FileSource,
    ledger: Ledger,
    listed: Instant,
    list_at: Instant,
    /// Whether the watched directory was missing at the last listing.
    is_missing: bool,
    current: Option<Input>,
    /// Whether the current file is one of several that were ready together.
    is_one_of_several: bool,
}

impl Watcher {
    fn list(&mut self) -> Result<()> {
        let FileSource { base, pattern, .. } = &self.files;
        self.listed = Instant::now();
        let listing = listing::stamps(base, pattern)?;
        self.list_at = Instant::now() + LIST_EVERY.max(self.listed.elapsed() * REST_PER_LISTING);
        let was_missing = std::mem::replace(&mut self.is_missing, listing.is_none());
        match listing {
            Some(listing) => self.ledger.observe(listing, self.listed).iter().for_each(|name| {
                warn!("{name} was removed before it had been read to its end");
            }),
            None if was_missing => {}
            // It may come back with the same files, so none is forgotten.
            None => warn!("waiting for {} to exist", base.join(pattern).display()),
        }
        Ok(())
    }

    /// Opens a file that has settled, and says whether it is to be read now.
    fn admit(&mut self, input: &mut Input, stamp: Stamp) -> Result<bool, FormatError> {
        let name = input.lane.name.clone();
        let contents = match input.open() {
            Ok(contents) if listing::stamp(&contents.file().metadata()?) == stamp => contents,
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause.into()),
            _ => {
                self.ledger.dismiss(&name);
                return Ok(false);
            }
        };
        if input.decoding(&self.files.shape).ends_within_a_line(&contents)?
            && self.ledger.doubt(&name)
        {
            return Ok(false);
        }
        if let Some(old) = self.ledger.entries.get(&name)
            && old.stamp.length <= stamp.length
            && fingerprint(&contents, old.stamp.length)? == old.fingerprint
        {
            input.bookmark = old.bookmark;
            input.bookmark.finished &= old.stamp.length == stamp.length;
        }
        let fingerprint = fingerprint(&contents, stamp.length)?;
        self.ledger.entries.insert(name, Entry { stamp, fingerprint, bookmark: input.bookmark });
        if !input.bookmark.finished {
            input.start(contents, &self.files.shape)?;
        }
        Ok(true)
    }

    /// The file that is being read, or else the next, and what came of reading on in it.
    fn advance(&mut self) -> Option<(Input, Result<Option<Chunk>, FormatError>)> {
        let mut input = match self.current.take() {
            Some(input) => input,
            None => loop {
                let (name, stamp) = self.ledger.next(self.listed)?;
                let spread = xxh3_64(name.as_bytes()) as u32 as usize;
                let lane = Lane { name: name.to_owned(), partition: 0, spread };
                let mut input = Input::new(&self.files.base, lane, Bookmark::default());
                match self.admit(&mut input, stamp) {
                    Ok(true) => break input,
                    Ok(false) => {}
                    Err(error) => return Some((input, Err(error))),
                }
            },
        };
        let outcome = input.next_chunk(&self.files.shape);
        Some((input, outcome))
    }

    /// One bad file must not stop those behind it, so the rest of it counts as one bad record.
    fn rejection(&self, input: &Input, error: &FormatError) -> Fetched {
        let reason = format!("the file cannot be read from here on: {error}");
        Fetched {
            fetch: Fetch::from_lane(input.lane.clone(), vec![input.bookmark.line + 1], None),
            rows: RecordBatch::new_empty(self.files.shape.schema.clone()),
            failures: vec![Failure { index: 0, reason }],
            arrivals: None,
            skipped: 0,
        }
    }
}

impl Reader for Watcher {
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>> {
        if self.current.is_none() && Instant::now() >= self.list_at {
            self.list()?;
        }
        if self.current.is_none() {
            let ready = self.ledger.settled(self.listed).take(2).count();
            self.is_one_of_several = ready > 1 || (ready == 1 && self.is_one_of_several);
        }
        let Some((mut input, outcome)) = self.advance() else {
            thread::sleep(patience);
            return Ok(None);
        };
        let fetched = match outcome {
            Ok(chunk) => chunk.map(|chunk| input.fetched(chunk, &self.files.shape)).transpose()?,
            Err(error) if error.is_transient() => return Err(input.fault(error)),
            Err(FormatError::Truncated) if self.ledger.doubt(&input.lane.name) => return Ok(None),
            Err(error) => {
                input.bookmark.finished = true;
                Some(self.rejection(&input, &error))
            }
        };
        let entry = self.ledger.entries.get_mut(&input.lane.name);
        entry.expect("the file was admitted").bookmark = input.bookmark;
        if input.bookmark.finished {
            self.ledger.dismiss(&input.lane.name);
        } else {
            self.current = Some(input);
        }
        Ok(fetched)
    }

    fn progress(&self, _: usize) -> Progress {
        if self.is_one_of_several {
            return Progress::Unordered;
        }
        let is_caught_up = self.current.is_none() && self.ledger.is_caught_up(self.listed);
        if is_caught_up { Progress::CaughtUp } else { Progress::Behind }
    }

    fn position(&self, _: usize) -> Position {
        serde_json::json!(self.ledger.entries)
    }
}

/// A hash of a file's first `length` bytes: of all up to 1 MiB, and of samples beyond that.
fn fingerprint(contents: &Contents, length: u64) -> io::Result<u64> {
    const SAMPLE_BYTES: u64 = 16 << 10;
    const SAMPLES: u64 = 64;
    let stride = length.div_ceil(SAMPLES).max(SAMPLE_BYTES);
    let (mut hash, mut buffer) = (Xxh3::new(), [0; SAMPLE_BYTES as usize]);
    for start in (0..length).step_by(stride as usize).chain([length.saturating_sub(SAMPLE_BYTES)]) {
        let sample = &mut buffer[..SAMPLE_BYTES.min(length - start) as usize];
        contents.file().read_exact_at(sample, start)?;
        hash.update(sample);
    }
    Ok(hash.digest())
}
