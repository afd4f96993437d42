//! Why a job is ready, or is not.

use std::fmt;

use millrace_crds::StreamJobStatus;
use serde::{Deserialize, Serialize};

/// The type of the one condition.
pub const READY: &str = "Ready";

/// The reasons of the condition `Ready`. Scripts match on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Running,
    Starting,
    Updating,
    Recovering,
    Paused,
    Suspending,
    Suspended,
    Completed,
    Failed,
    InvalidSpec,
    SpecRefused,
    EditFailing,
    ConfigMapMissing,
    MountFailed,
    NameTaken,
    ClaimInUse,
    ClaimUnavailable,
    ApplyFailed,
    Unschedulable,
    PodFailing,
    OutOfMemory,
    CoordinatorUnreachable,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Finding {
        Finding { reason: self, message: message.into() }
    }

    /// The message of `status`, if it gives this reason.
    pub fn message_in(self, status: &StreamJobStatus) -> Option<&str> {
        let ready = status.conditions.iter().find(|condition| condition.type_ == READY)?;
        (ready.reason == self.to_string()).then_some(&ready.message)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// A reason, and the same in words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
}
