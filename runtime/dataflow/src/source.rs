//! Where rows come from.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use millrace_formats::Failure;

use crate::{Context, Fetch, Guarantee, Intake, Result, Time};

/// Where a partition resumes. Only its own source understands it.
pub type Position = serde_json::Value;

/// A checked source that has not touched the outside world yet.
pub trait Source: Send + Sync {
    /// What becomes of its rows in a crash.
    fn guarantee(&self) -> Guarantee;

    /// Whether a partition that is opened at an earlier position gives the same records again, even
    /// after a checkpoint has covered them.
    fn is_replayable(&self) -> bool {
        false
    }

    /// The receiving half, if the source cannot replay and so needs a journal.
    fn intake(&self) -> Option<Arc<dyn Intake>> {
        None
    }

    /// The names of all partitions, in a stable order. Positions are filed under them.
    fn partitions(&self) -> Result<Vec<String>>;

    /// Fails if it is out of reach. It takes nothing away, so an edit can be tried while the version
    /// before it runs.
    fn probe(&self) -> Result<()> {
        self.partitions().map(drop)
    }

    /// Starts reading the partitions, at least one, that the engine has dealt to a channel.
    fn open(&self, context: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>>;
}

/// A sequence of records that is read in order, by one channel.
#[derive(Clone, Debug)]
pub struct Partition {
    /// Its name in [`Source::partitions`].
    pub name: String,
    /// Its place in that list.
    pub number: usize,
    /// Its position in the last checkpoint, if it has one.
    pub position: Option<Position>,
}

/// Reads one channel's partitions, which it calls by their index in [`Source::open`].
pub trait Reader: Send {
    /// Whatever can be had now, waiting up to `patience` only if there is nothing.
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>>;

    /// How far a partition is, counting all that `read` has returned.
    fn progress(&self, partition: usize) -> Progress;

    /// Where a partition would resume, counting all that `read` has returned.
    fn position(&self, partition: usize) -> Position;

    /// Learns that a checkpoint with these positions, one for each partition, is durable.
    fn committed(&mut self, _positions: &[Position]) {}

    /// Asks it to leave a partition that runs ahead unread, or to read it again. A reader that
    /// cannot is not read while all of its partitions are held.
    fn hold(&mut self, _partition: usize, _is_held: bool) {}
}

/// How a partition's reader stands to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// More is waiting, or may be: a reader that has lost its connection cannot know.
    Behind,
    /// More is waiting, and it may be of any time, as in several files that are one partition.
    Unordered,
    /// All that exists has been read, but more may come.
    CaughtUp,
    /// Nothing more will come.
    Finished,
}

/// The outcome of one read.
#[derive(Debug)]
pub struct Fetched {
    /// The records that were read.
    pub fetch: Fetch,
    /// One row for each record that is not among the `failures`, in order.
    pub rows: RecordBatch,
    /// The records that did not decode, in order.
    pub failures: Vec<Failure>,
    /// When each record arrived, if that was earlier than this read.
    pub arrivals: Option<Vec<Time>>,
    /// How many records were left out of `fetch` on purpose, such as tombstones.
    pub skipped: u64,
}
