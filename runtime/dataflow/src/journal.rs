//! Makes a source that cannot replay into one that can.
//!
//! The source's [`Intake`] runs beside the checkpoint store and appends what arrives to a
//! [`Journal`]. Its [`Reader`](crate::Reader) then reads that journal like any log. Such a source
//! has one partition, whose position is the number of entries read.

use std::convert::Infallible;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Identity, Result};

/// The receiving half of a journaled source. It lives through rescales and worker failures.
#[async_trait]
pub trait Intake: Send + Sync {
    /// Equal for two intakes if either could stand in for the other. It is never stored.
    fn fingerprint(&self) -> u64;

    /// Receives until the future is dropped. After a transient fault it is called again.
    async fn run(&self, job: &Identity, step: &str, journal: &dyn Journal) -> Result<Infallible>;
}

/// The writing end of a step's journal.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Appends a group of entries. They may be acknowledged once this returns, and no sooner.
    async fn append(&self, entries: Vec<Bytes>) -> Result<()>;

    /// The entry that was appended last, even if that was by an earlier process and it is read.
    async fn last(&self) -> Result<Option<Bytes>>;

    /// Says that the intake now receives whatever is sent to it, until it returns.
    fn connected(&self);

    /// Tells the job's user something, such as that messages may have been missed.
    fn notice(&self, text: String);
}

/// A stretch of a journal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JournalPage {
    /// Consecutive entries, from the position that was asked for.
    pub entries: Vec<Bytes>,
    /// Whether the intake is connected and nothing follows these entries.
    pub caught_up: bool,
}
