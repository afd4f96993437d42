//! What a checkpoint holds of a sink's output until that is released.

use millrace_dataflow::{Digest, Position};
use serde::{Deserialize, Serialize};

use crate::Blob;

/// The output of one writer and checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Staged {
    /// The bytes that the writer staged.
    Output(Blob),
    /// The way to make them again.
    Replay(Replay),
}

/// The records that a writer's output was made of, by steps that would make the same of them again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The step that read them.
    pub source: String,
    /// One for each partition that gave any, in the order in which a replay writes them.
    pub spans: Vec<Span>,
    /// What a replay has to give.
    pub digest: Digest,
}

/// Records that follow each other in a partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The partition's name.
    pub partition: String,
    /// Its position before the first.
    pub from: Position,
    /// How many there are.
    pub records: u64,
}

impl Staged {
    pub(crate) fn blob(&self) -> Option<&Blob> {
        match self {
            Self::Output(blob) => Some(blob),
            Self::Replay(_) => None,
        }
    }
}
