//! Writes a checkpoint's messages in bounded transactions.
//!
//! A broker refuses a whole batch for one message, which dooms the transaction. So a transaction
//! that is refused is aborted, and smaller ones follow until that message stands alone.

use std::mem;

use bytes::Bytes;
use millrace_dataflow::{Committer, Context, Identity, Rejection, Result};

use super::cluster::Cluster;
use super::progress::{self, Marker};
use super::refusal::Refusal;
use super::rules::Rulebook;
use super::transactions::Transactions;
use crate::message::{Message, leading};
use crate::outbox::Staged;

/// A transaction ends at either bound, so that it stays far from its timeout.
const TRANSACTION_MESSAGES: usize = 200_000;
const TRANSACTION_BYTES: usize = 16 << 20;
/// How many messages of one release may be refused. Each takes transactions to find, and room in
/// every later marker.
const MAX_REFUSED: usize = 1000;

pub(super) struct KafkaCommitter {
    cluster: Cluster,
    context: Context,
    /// The transactional id, and the key of the markers.
    id: String,
    batch_bytes: usize,
    transactions: Transactions,
    refused: Vec<Rejection>,
}

impl KafkaCommitter {
    /// Fences the earlier producers of `writer`, and settles the transaction that they left open.
    pub fn take_over(cluster: &Cluster, context: &Context, writer: usize) -> Result<Self> {
        let Identity { job, incarnation } = &context.identity;
        let id = format!("millrace-{job}-{incarnation}-{}-{writer}", context.step);
        let batch_bytes = cluster.property("batch.size")?.parse()?;
        let transactions = Transactions::start(cluster, &*context.host, &id, batch_bytes)?;
        let (cluster, context) = (cluster.clone(), context.clone());
        Ok(Self { cluster, context, id, batch_bytes, transactions, refused: Vec::new() })
    }

    /// Writes the messages that follow `marker`, and gives the last marker.
    fn write_after(&mut self, mut marker: Marker, messages: &[Message<'_>]) -> Result<Marker> {
        let mut limit = TRANSACTION_MESSAGES;
        while marker.messages < messages.len() {
            let first = marker.messages;
            let transaction = leading(&messages[first..], limit, TRANSACTION_BYTES);
            let mut next = Marker { messages: first + transaction.len(), ..marker.clone() };
            match (self.transact(transaction, &next)?, transaction) {
                (None, _) => limit = TRANSACTION_MESSAGES.min(limit + limit.div_ceil(4)),
                (Some(refusal), [only]) if marker.refused.len() == MAX_REFUSED => {
                    let action = format!("set aside more than {MAX_REFUSED} messages at a time");
                    return Err(self.transactions.cannot(action, refusal.reason(only.topic)));
                }
                // The next marker records this, and until then a recovery would find it again.
                (Some(refusal), [_]) => next.refused.push((first, refusal)),
                (Some(_), _) => {
                    limit = transaction.len() / 2;
                    continue;
                }
            }
            marker = next;
        }
        Ok(marker)
    }

    /// Commits the messages with their marker, or else neither and tells why they were refused.
    fn transact(&mut self, messages: &[Message<'_>], marker: &Marker) -> Result<Option<Refusal>> {
        let Some((topic, refusal)) = self.transactions.commit(messages, marker)? else {
            return Ok(None);
        };
        let Self { cluster, context, id, batch_bytes, .. } = self;
        // A topic's limit is on whole batches, so it may be that no message is at fault.
        if refusal == Refusal::Size
            && let Some(limit) = Rulebook::new(cluster)?.rules(&topic)?.max_bytes
        {
            *batch_bytes = limit.clamp(1, *batch_bytes);
        }
        // librdkafka could abort, but would go on with a gap in its sequence numbers. So a new
        // producer takes over, unless we are superseded and it would fence our successor.
        context.host.confirm_epoch()?;
        self.transactions = Transactions::start(cluster, &*context.host, id, *batch_bytes)?;
        Ok(Some(refusal))
    }
}

impl Committer for KafkaCommitter {
    fn release(&mut self, checkpoint: u64, staged: Bytes) -> Result<()> {
        let Staged { epoch, messages } = Staged::read(&staged)?;
        // Nobody else has had what was staged in our own epoch.
        let marker = if epoch == self.context.epoch {
            None
        } else {
            progress::last_marker(&self.cluster, &self.id)?
        };
        let resume = |marker: Marker| marker.resume(checkpoint, messages.len());
        let marker = marker.map_or_else(|| Marker::start_of(checkpoint), resume);

        self.transactions.forget_complaints();
        for (index, refusal) in self.write_after(marker, &messages)?.refused {
            let Message { topic, value, .. } = messages[index];
            self.refused.push(Rejection::of_message(value, refusal.reason(topic)));
        }
        Ok(())
    }

    fn take_refused(&mut self) -> Vec<Rejection> {
        mem::take(&mut self.refused)
    }
}
