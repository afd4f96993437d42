//! What a running part of a job knows about its surroundings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{JournalPage, Result};

/// One of the parallel copies of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channel {
    /// Which copy, from zero.
    pub index: usize,
    /// How many copies there are.
    pub width: usize,
}

impl Channel {
    /// The channel of a step that is not parallel.
    pub const ONLY: Self = Self { index: 0, width: 1 };

    /// Whether the item at `index` falls to this channel when items are dealt out in turn.
    pub fn is_dealt(self, index: usize) -> bool {
        index % self.width == self.index
    }
}

/// Numbers a job's assignments. Whatever carries an older epoch is refused.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Epoch {
    /// Counts coordinators. Each claims its term in the store.
    pub term: u32,
    /// Counts the assignments of one coordinator.
    pub assignment: u32,
}

/// Sorts as text in the order of the epochs, so that it can be part of a file's name.
impl fmt::Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06}-{:06}", self.term, self.assignment)
    }
}

/// Tells a job's traces in outside systems from those of any other job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The job's name.
    pub job: String,
    /// Random hexadecimal digits, renewed whenever the job starts from nothing.
    pub incarnation: String,
}

/// How often a row takes effect when the job crashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Guarantee {
    /// Never lost, never repeated.
    ExactlyOnce,
    /// Never lost, maybe repeated.
    AtLeastOnce,
    /// Maybe lost.
    AtMostOnce,
}

impl fmt::Display for Guarantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ExactlyOnce => "exactly once",
            Self::AtLeastOnce => "at least once",
            Self::AtMostOnce => "at most once",
        })
    }
}

/// What a connector has to say about something that is no fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remark {
    /// It cannot get on, for this reason, and keeps trying by itself.
    Hindered(String),
    /// It gets on again.
    Unhindered,
    /// The job's user should know this.
    Notice(String),
    /// A source has other partitions by now, so they should be dealt out anew at a checkpoint.
    Repartitioned,
}

/// What a connector may ask of the engine. Calls block the thread that makes them.
pub trait Host: Send + Sync {
    /// Fails unless the caller's epoch is still the newest.
    fn confirm_epoch(&self) -> Result<()>;

    /// The entries of a step's journal from `position` on, waiting up to `patience` for one.
    fn read_journal(&self, step: &str, position: u64, patience: Duration) -> Result<JournalPage>;

    /// Passes a remark from one channel of a step on to the coordinator.
    fn remark(&self, step: &str, channel: usize, remark: Remark);

    /// Waits before another try. It fails as soon as the caller's assignment has ended.
    fn pause(&self, duration: Duration) -> Result<()>;
}

/// The surroundings of one channel of a source or sink.
#[derive(Clone)]
pub struct Context {
    /// The job.
    pub identity: Identity,
    /// The step's name.
    pub step: String,
    /// The channel.
    pub channel: Channel,
    /// The assignment that started this channel.
    pub epoch: Epoch,
    /// Whether the step has read before, so that a partition without a position is a new one.
    pub has_positions: bool,
    /// The engine.
    pub host: Arc<dyn Host>,
}

impl Context {
    /// Fails if the assignment has ended, as far as this process knows.
    pub fn check_running(&self) -> Result<()> {
        self.host.pause(Duration::from_millis(1))
    }

    /// Passes a remark on to the coordinator.
    pub fn remark(&self, remark: Remark) {
        self.host.remark(&self.step, self.channel.index, remark);
    }
}
