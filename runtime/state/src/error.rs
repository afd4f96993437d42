//! Failures of the store.

use millrace_dataflow::Fault;

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Why the store did not do as asked.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Another coordinator has claimed the store, so this one must stop.
    #[error("another coordinator has taken the job over")]
    Fenced,

    /// What was read is not what was written.
    #[error("the checkpoint file {object} is {problem}; restore it from a backup, or start afresh")]
    Damaged {
        /// Its name in the store.
        object: String,
        /// What is wrong with it.
        problem: &'static str,
    },

    /// The directory is in use for something else.
    #[error("{0} is not a file of a job's; choose a directory of its own for the job's state")]
    Foreign(String),

    /// A later release wrote the store.
    #[error("the checkpoint has format {0}, which only a newer millrace can read")]
    TooNew(u32),

    /// The storage failed, perhaps only for now.
    #[error("the checkpoint store failed: {0}")]
    Storage(String),
}

impl StoreError {
    pub(crate) fn damaged(object: impl std::fmt::Display, problem: &'static str) -> Self {
        Self::Damaged { object: object.to_string(), problem }
    }

    /// Whether only a user can mend it.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::Foreign(_) | Self::TooNew(_))
    }

    /// The same failure, marked by whether trying again can help.
    pub fn into_fault(self) -> Fault {
        if self.is_lasting() { Fault::fatal(self) } else { self.into() }
    }
}

impl From<object_store::Error> for StoreError {
    fn from(error: object_store::Error) -> Self {
        Self::Storage(error.to_string())
    }
}
