//! What the controller remembers of a job. It is kept in status, and so outlives the controller.

use serde::{Deserialize, Serialize};

use crate::reason::Finding;
use crate::shape::Shape;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    /// The last settings with which all pods started, and the widths of the last definition that
    /// ran. Until one has run, it is the last valid spec.
    pub good: Shape,
    /// A hash of the last definition that took a checkpoint.
    pub definition: Option<u32>,
    /// When the pods of a job that is to be suspended are stopped, in seconds since the epoch.
    pub stop_at: Option<i64>,
    pub false_start: Option<FalseStart>,
}

/// Settings that passed their trial, but with which the coordinator itself did not start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FalseStart {
    /// A hash of those settings and their generation.
    pub attempt: u32,
    pub why: Finding,
}

impl Memory {
    pub fn new(good: Shape) -> Self {
        Self { good, definition: None, stop_at: None, false_start: None }
    }

    /// Whether this instance of the job has taken a checkpoint.
    pub fn has_run(&self) -> bool {
        self.definition.is_some()
    }
}

pub fn hash(data: &impl Serialize) -> u32 {
    crc32fast::hash(&serde_json::to_vec(data).expect("only plain data is hashed"))
}
