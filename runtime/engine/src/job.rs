//! What a coordinator is told about its job, and what it tells in return.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use millrace_state::{Counts, Definition};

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
    /// The number of workers in each region, leaving out those that are about to stop.
    pub workers: BTreeMap<String, usize>,
    /// The rows of each step, as of the last checkpoint.
    pub counts: BTreeMap<String, Counts>,
    /// The number of dead letters in the store.
    pub dead_letters: u64,
    /// Things worth knowing that do not stop the job.
    pub notices: Vec<String>,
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
    /// All input has been read and all output released.
    Completed,
    /// Stopped by this fault until it is given another definition.
    Failed(String),
}
