//! Writes each checkpoint's messages to a transactional log exactly once. It has no I/O or clock of
//! its own, so a simulation can drive it.
//!
//! A broker refuses a whole batch for one message, which dooms the transaction. So a transaction
//! that is refused is aborted, and smaller ones follow until that message stands alone.

use std::mem;

use anyhow::anyhow;
use bytes::Bytes;
use millrace_dataflow::{Committer, Context, Rejection, Remake, Result};

use super::log::{Marker, TransactionalLog};
use super::refusal::Refusal;
use crate::message::{Message, leading};
use crate::outbox::Staged;
use crate::stall::Stall;

/// A transaction ends at either bound, so that it stays far from its timeout.
pub(super) const TRANSACTION_MESSAGES: usize = 200_000;
const TRANSACTION_BYTES: usize = 16 << 20;
/// How many messages of one release may be refused. Each takes transactions to find, and room in
/// every later marker.
const MAX_REFUSED: usize = 1000;

/// Releases what an [`Outbox`](crate::Outbox) has staged.
pub struct LogCommitter<L> {
    log: L,
    context: Context,
    refused: Vec<Rejection>,
}

/// How one transaction ended.
enum Outcome {
    Committed,
    Refused(Refusal),
    /// It failed, so the log was asked how far the release has come.
    Interrupted(Marker),
}

impl<L: TransactionalLog> LogCommitter<L> {
    /// Fences the log's earlier writers.
    pub fn take_over(mut log: L, context: &Context) -> Result<Self> {
        log.take_over()?;
        // Kafka favours whoever took over last, which may be us though we are superseded.
        context.host.confirm_epoch()?;
        Ok(Self { log, context: context.clone(), refused: Vec::new() })
    }

    /// Writes the messages that follow `marker`, which must have the same order at every try.
    fn write_after(&mut self, mut marker: Marker, messages: &[Message<'_>]) -> Result<()> {
        let context = self.context.clone();
        let (mut stall, mut limit) = (Stall::new(&context), TRANSACTION_MESSAGES);
        while !marker.is_whole && marker.messages < messages.len() {
            let transaction = leading(&messages[marker.messages..], limit, TRANSACTION_BYTES);
            let next = marker.advanced(transaction.len(), messages.len());
            match (self.transact(transaction, &next, &mut stall)?, transaction) {
                (Outcome::Committed, _) => {
                    (marker, stall) = (next, Stall::new(&context));
                    limit = TRANSACTION_MESSAGES.min(limit + limit.div_ceil(4));
                }
                (Outcome::Interrupted(found), _) => marker = found,
                (Outcome::Refused(refusal), [only]) if marker.refused.len() == MAX_REFUSED => {
                    let reason = refusal.reason(only.topic);
                    let problem = format!("cannot set aside more than {MAX_REFUSED} messages");
                    return Err(anyhow!("{problem} at a time: {reason}").into());
                }
                // The next marker records this, and until then a recovery would find it again.
                (Outcome::Refused(refusal), [_]) => marker.skip(refusal),
                (Outcome::Refused(_), _) => limit = transaction.len() / 2,
            }
        }
        let rejection = |(index, refusal): (usize, Refusal)| refusal.rejection(&messages[index]);
        self.refused.extend(marker.refused.into_iter().map(rejection));
        Ok(())
    }

    /// Writes all messages in one transaction, and tells whether the log took them.
    fn write_whole(&mut self, checkpoint: u64, messages: &[Message<'_>]) -> Result<bool> {
        let context = self.context.clone();
        let mut stall = Stall::new(&context);
        let whole = Marker::start_of(checkpoint).advanced(messages.len(), messages.len());
        loop {
            match self.transact(messages, &whole, &mut stall)? {
                Outcome::Committed => return Ok(true),
                Outcome::Interrupted(found) if found.is_whole => return Ok(true),
                Outcome::Interrupted(_) => {}
                Outcome::Refused(_) => return Ok(false),
            }
        }
    }

    /// Tries one transaction, and leaves the log ready for the next.
    fn transact(
        &mut self,
        messages: &[Message<'_>],
        marker: &Marker,
        stall: &mut Stall<'_>,
    ) -> Result<Outcome> {
        match self.log.commit(messages, marker) {
            Ok(None) => Ok(Outcome::Committed),
            Ok(Some(refusal)) => self.take_over_anew(stall).map(|()| Outcome::Refused(refusal)),
            Err(fault) => {
                stall.sit_out(fault)?;
                self.take_over_anew(stall)?;
                self.progress(marker.checkpoint, stall).map(Outcome::Interrupted)
            }
        }
    }

    fn take_over_anew(&mut self, stall: &mut Stall<'_>) -> Result<()> {
        loop {
            // If we are superseded, we would fence our successor.
            self.context.host.confirm_epoch()?;
            match self.log.take_over() {
                Ok(()) => return self.context.host.confirm_epoch(),
                Err(fault) => stall.sit_out(fault)?,
            }
        }
    }

    /// How far the release of `checkpoint` has come. Whoever may have worked on it is fenced.
    fn progress(&mut self, checkpoint: u64, stall: &mut Stall<'_>) -> Result<Marker> {
        loop {
            match self.log.last_marker() {
                Ok(Some(marker)) => return Ok(marker.resume(checkpoint)),
                Ok(None) => return Ok(Marker::start_of(checkpoint)),
                Err(fault) => stall.sit_out(fault)?,
            }
        }
    }

    /// How far our predecessors came with `checkpoint`.
    fn inherited(&mut self, checkpoint: u64) -> Result<Marker> {
        self.progress(checkpoint, &mut Stall::new(&self.context.clone()))
    }
}

impl<L: TransactionalLog> Committer for LogCommitter<L> {
    fn release(&mut self, checkpoint: u64, staged: Bytes) -> Result<()> {
        let Staged { epoch, messages } = Staged::read(&staged)?;
        // Nobody else has had what was staged in our own epoch.
        let is_own = epoch == self.context.epoch;
        let marker =
            if is_own { Marker::start_of(checkpoint) } else { self.inherited(checkpoint)? };
        self.write_after(marker, &messages)
    }

    /// A marker counts messages in the order that `remake` gives, and `held` has another. So those
    /// go out all at once or not at all.
    fn release_unstored(
        &mut self,
        checkpoint: u64,
        held: Option<Bytes>,
        remake: Remake<'_>,
    ) -> Result<()> {
        let marker = match held {
            Some(held) => {
                let is_whole = self.write_whole(checkpoint, &Staged::read(&held)?.messages)?;
                Marker { is_whole, ..Marker::start_of(checkpoint) }
            }
            None => self.inherited(checkpoint)?,
        };
        if marker.is_whole {
            return Ok(());
        }
        self.write_after(marker, &Staged::read(&remake()?)?.messages)
    }

    fn take_refused(&mut self) -> Vec<Rejection> {
        mem::take(&mut self.refused)
    }
}
