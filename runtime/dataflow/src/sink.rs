//! Where rows go, and the commit protocol that all sinks share.
//!
//! 1. A [`Writer`] takes rows and keeps them out of sight.
//! 2. At a barrier it hands over what it has staged, which becomes part of the checkpoint.
//! 3. Once that checkpoint is durable, a [`Committer`] releases it.
//!
//! After a crash, step 3 is done again for the last checkpoint. The writers of earlier
//! assignments are dealt out among the new channels, so a scale-down orphans none.
//!
//! A sink that is not staged hands over after each batch instead, to a [`Courier`] that sends at
//! once. A checkpoint then waits until all that came before its barrier has arrived.

use anyhow::anyhow;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Batch, Context, Fault, Guarantee, Rejection, Result};

/// A checked sink that has not touched the outside world yet.
pub trait Sink: Send + Sync {
    /// What becomes of its rows in a crash.
    fn guarantee(&self) -> Guarantee;

    /// Whether its output waits for a checkpoint. Only then does each channel have a committer,
    /// and so count among the writers that a recovery must fence.
    fn is_staged(&self) -> bool {
        true
    }

    /// Fails if the destination is out of reach. It writes nothing and fences nobody, so an edit
    /// can be tried while the version before it runs.
    fn probe(&self) -> Result<()> {
        Ok(())
    }

    /// Takes over from whoever released the output of channel `writer` before, and fences them.
    ///
    /// `writer` is the caller's own channel, or one that a scale-down has removed. A sink that is
    /// not staged is asked too, for what it left behind before an edit.
    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>>;

    /// Starts a channel's writer, after its committers have recovered.
    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>>;

    /// Starts the courier of a sink that is not staged, unless its writer needs none.
    fn courier(&self, _context: &Context) -> Result<Option<Box<dyn Courier>>> {
        Ok(None)
    }

    /// Present if its committers can [release what was never stored](Committer::release_unstored).
    fn rewriter(&self) -> Option<&dyn Rewriter> {
        None
    }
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

    /// Hands over all since the last call, or `None` if nothing awaits release.
    fn stage(&mut self) -> Result<Option<Staging>>;
}

/// Makes the staged output of one writer visible. It runs beside that writer, on another thread.
pub trait Committer: Send {
    /// Releases what was staged in `checkpoint`, leaving out whatever was released before.
    ///
    /// Checkpoint numbers only grow within one incarnation of a job.
    fn release(&mut self, checkpoint: u64, staged: Bytes) -> Result<()>;

    /// Like [`Self::release`], for output of which the checkpoint holds only source positions.
    ///
    /// `held` is what the writer staged, and is absent in a recovery.
    fn release_unstored(
        &mut self,
        _checkpoint: u64,
        _held: Option<Bytes>,
        _remake: Remake<'_>,
    ) -> Result<()> {
        Err(foreign_output())
    }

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

/// Sends one writer's output at once. It runs beside that writer, on another thread, and goes on
/// while the coordinator is away.
pub trait Courier: Send {
    /// Sends what the writer has staged, in order, and returns once the destination has it all.
    /// A row that the destination refuses for good goes to `refused`.
    fn send(&mut self, parcels: &[Bytes], refused: &mut Vec<Rejection>) -> Result<()>;
}

/// Stages a checkpoint's output again from its source: the same rows as at first, in an order that
/// may differ from theirs but is the same at every call.
pub type Remake<'a> = &'a dyn Fn() -> Result<Bytes>;

/// What the engine needs of a sink in order to [`Remake`] its output.
pub trait Rewriter {
    /// A writer for rows that a writer has accepted before. It asks the destination nothing.
    fn rewrite(&self, context: &Context) -> Box<dyn Writer>;

    /// Sums up what a writer has staged.
    fn digest(&self, staged: &[u8]) -> Result<Digest>;
}

/// Tells whether two writers have staged the same rows, in whatever order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    /// How many there are.
    pub rows: u64,
    /// The sum of their checksums.
    pub checksum: u64,
}

/// From the checksum of each row.
impl FromIterator<u64> for Digest {
    fn from_iter<I: IntoIterator<Item = u64>>(checksums: I) -> Self {
        checksums.into_iter().fold(Self::default(), |sum, checksum| Self {
            rows: sum.rows + 1,
            checksum: sum.checksum.wrapping_add(checksum),
        })
    }
}

/// The fault of a committer that is handed what its own sink did not stage.
pub fn foreign_output() -> Fault {
    Fault::fatal(anyhow!(
        "the checkpoint holds output of another kind of sink; put that sink back until the output \
         is released, or give it up by naming the step in `checkpoint.reset`"
    ))
}
