//! Failures of the store.

use std::error::Error;
use std::io;

use millrace_dataflow::Fault;

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Why the store did not do as asked.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Another coordinator has claimed the store, so this one must stop.
    #[error("another coordinator has taken the job over")]
    Fenced,

    /// What was read is not what was written.
    #[error(
        "the checkpoint file {object} is {problem}; restore the job's files from a backup, set \
         `checkpoint.restoreFrom` to a savepoint, or start afresh (`millrace run --fresh`; on a \
         cluster, delete the job and its claim or its folder in the bucket)"
    )]
    Damaged {
        /// Its name in the store.
        object: String,
        /// What is wrong with it.
        problem: &'static str,
    },

    /// The location is in use for something else, or holds only a part of a job's files.
    #[error(
        "the job's store holds {0} but no checkpoint; if it is a copy, copy the rest, and \
         otherwise choose a directory of its own for the job's state"
    )]
    Foreign(String),

    /// A later release wrote the store.
    #[error("the checkpoint has format {0}, which only a newer millrace can read")]
    TooNew(u32),

    /// The storage cannot hold checkpoints as it is set up.
    #[error("the checkpoint store cannot be used: {0}")]
    Unusable(String),

    /// A savepoint is misnamed, missing or damaged.
    #[error("{0}")]
    Savepoint(String),

    /// There is no room, for now.
    #[error("the checkpoint volume is full; raise `checkpoint.volume.size`, or free the disk")]
    Full,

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
        !self.may_pass() && !matches!(self, Self::Fenced)
    }

    /// Whether the same call may succeed later.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Full | Self::Storage(_))
    }

    /// The same failure, marked by whether trying again can help.
    pub fn into_fault(self) -> Fault {
        if self.is_lasting() { Fault::fatal(self) } else { self.into() }
    }

    /// Gives the failure and its first cause, which is the one that says what is wrong.
    pub(crate) fn of_storage(error: &(dyn Error + 'static)) -> Self {
        let causes = || std::iter::successors(Some(error), |&error| error.source());
        let mut kinds = causes().filter_map(|cause| cause.downcast_ref().map(io::Error::kind));
        if kinds.any(|k| matches!(k, io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)) {
            return Self::Full;
        }
        let (mut text, first) = (error.to_string(), causes().last().unwrap_or(error).to_string());
        if !text.contains(&first) {
            text = format!("{text}: {first}");
        }
        Self::Storage(without_response(&text))
    }
}

impl From<object_store::Error> for StoreError {
    fn from(error: object_store::Error) -> Self {
        Self::of_storage(&error)
    }
}

/// Keeps only the code of S3's answer, as the rest can quote the request's key and token.
fn without_response(text: &str) -> String {
    let Some((request, response)) = text.split_once('<') else { return text.to_owned() };
    let code = response.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
    format!("{request}{}", code.unwrap_or_default())
}
