//! Where rows go, and the commit protocol that all sinks share.
//!
//! 1. A [`Writer`] takes rows and keeps them out of sight.
//! 2. At a barrier it hands over what it has staged, which becomes part of the checkpoint.
//! 3. Once that checkpoint is durable, a [`Committer`] releases it.
//!
//! After a crash, step 3 is done again for the last checkpoint. The writers of earlier
//! assignments are dealt out among the new channels, so a scale-down orphans none.

use bytes::Bytes;

use crate::{Batch, Context, Guarantee, Rejection, Result};

/// A checked sink that has not touched the outside world yet.
pub trait Sink: Send + Sync {
    /// What becomes of its rows in a crash.
    fn guarantee(&self) -> Guarantee;

    /// Fails if the destination is out of reach. It writes nothing and fences nobody, so an edit
    /// can be tried while the version before it runs.
    fn probe(&self) -> Result<()> {
        Ok(())
    }

    /// Takes over from whoever released the output of channel `writer` before, and fences them.
    ///
    /// `writer` is the caller's own channel, or one that a scale-down has removed.
    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>>;

    /// Starts a channel's writer, after its committers have recovered.
    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>>;
}

/// Finishes staging off the data path, and gives the bytes that [`Committer::release`] will get.
pub type Staging = Box<dyn FnOnce() -> Result<Bytes> + Send>;

/// Takes the rows of one channel.
pub trait Writer: Send {
    /// Takes a batch. A row that the destination could never accept goes to `rejected`.
    fn write(&mut self, batch: &Batch, rejected: &mut Vec<Rejection>) -> Result<()>;

    /// How much memory staged output holds. Past a bound, the engine checkpoints early.
    fn staged_bytes(&self) -> usize {
        0
    }

    /// Hands over all since the last barrier, or `None` if nothing awaits release.
    fn stage(&mut self) -> Result<Option<Staging>>;
}

/// Makes the staged output of one writer visible. It runs beside that writer, on another thread.
pub trait Committer: Send {
    /// Releases what was staged in `checkpoint`, leaving out whatever was released before.
    ///
    /// Checkpoint numbers only grow within one incarnation of a job.
    fn release(&mut self, checkpoint: u64, staged: Bytes) -> Result<()>;

    /// The rows of the last release that the destination refused for good, which no writer could
    /// have foreseen. They become dead letters.
    fn take_refused(&mut self) -> Vec<Rejection> {
        Vec::new()
    }

    /// Removes what earlier epochs of this writer staged but never got into a checkpoint.
    fn discard_abandoned(&mut self) -> Result<()> {
        Ok(())
    }
}
