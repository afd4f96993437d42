//! What a coordinator is told about its job, and what it tells in return.

use std::collections::BTreeMap;

use millrace_dataflow::redact;
use serde::{Deserialize, Serialize};

pub use millrace_state::{Counts, Definition};

/// What a coordinator is to do. It is given again and again, and acted on when it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// The version to run. Without one, the last that was taken stands.
    pub definition: Option<Definition>,
    /// Whether to stop at a checkpoint.
    pub suspend: bool,
    /// Whether this instance has been seen to take a checkpoint, so that an empty store is a loss.
    pub has_run: bool,
    /// The last value of `restoreFrom` that it has been seen to apply.
    pub restored_from: Option<String>,
    /// A savepoint to take, unless one of this name exists.
    pub savepoint: Option<String>,
}

/// How a job is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    /// What the job is doing.
    pub activity: Activity,
    /// The generation of the definition that is running, once it has taken a checkpoint.
    pub generation: Option<i64>,
    /// Whether each channel has a worker of its own.
    pub full_width: bool,
    /// Why the newest definition was not taken. The one before it runs on.
    pub refusal: Option<String>,
    /// Why the newest definition, though taken, does not run yet. The one before it runs on.
    pub setback: Option<String>,
    /// The number of the last checkpoint, or 0 before the first.
    pub checkpoint: u64,
    /// The size of the last checkpoint's keyed state, in each region.
    pub state_bytes: BTreeMap<String, u64>,
    /// The names of the savepoints in the store.
    pub savepoints: Vec<String>,
    /// Why the savepoint that was ordered has not been taken.
    pub savepoint_failure: Option<String>,
    /// The last value of `restoreFrom` that was applied.
    pub restored_from: Option<String>,
    /// The number of workers in each region, leaving out those that are about to stop.
    pub workers: BTreeMap<String, usize>,
    /// The rows of each step, as of the last checkpoint.
    pub counts: BTreeMap<String, Counts>,
    /// The number of dead letters in the store.
    pub dead_letters: u64,
    /// Things worth knowing that do not stop the job.
    pub notices: Vec<String>,
}

impl JobReport {
    /// Fit for the job's status, where no Secret may show.
    pub(crate) fn redacted(mut self) -> Self {
        let cause = match &mut self.activity {
            Activity::Recovering(cause) | Activity::Paused(cause) | Activity::Failed(cause) => {
                Some(cause)
            }
            Activity::Starting | Activity::Running | Activity::Suspended | Activity::Completed => {
                None
            }
        };
        let reasons = [&mut self.refusal, &mut self.setback, &mut self.savepoint_failure];
        for text in cause.into_iter().chain(reasons.into_iter().flatten()).chain(&mut self.notices)
        {
            *text = redact(text);
        }
        self
    }
}

/// What a job is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Activity {
    /// Waiting for a definition, for workers, or for its first checkpoint with them.
    #[default]
    Starting,
    /// Taking rows from every source.
    Running,
    /// Trying again after this fault.
    Recovering(String),
    /// Not reading, for this reason, until its user acts.
    Paused(String),
    /// Stopped at a checkpoint, as it was ordered to.
    Suspended,
    /// All input has been read and all output released.
    Completed,
    /// Stopped by this fault until it is given another definition.
    Failed(String),
}
