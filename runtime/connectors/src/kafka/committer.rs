//! Writes a checkpoint's messages in bounded transactions.

use std::fmt::Display;
use std::time::{Duration, Instant};

use bytes::Bytes;
use millrace_dataflow::{Committer, Context, Epoch, Fault, Identity, Result};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseRecord, Producer};

use super::TIMEOUT;
use super::cluster::Cluster;
use super::native::Sender;
use super::progress::{self, Marker};
use crate::outbox::{Message, Staged};

/// A transaction ends at either bound, so that it stays far from its timeout.
const TRANSACTION_MESSAGES: usize = 200_000;
const TRANSACTION_BYTES: usize = 16 << 20;
/// Few enough that sending overlaps with queueing.
const SEND_MESSAGES: usize = 2048;
/// How soon a failed delivery is noticed.
const LISTEN_EVERY: Duration = Duration::from_millis(100);

pub(super) struct KafkaCommitter {
    cluster: Cluster,
    /// The transactional id, and the key of the markers.
    id: String,
    epoch: Epoch,
    sender: Sender,
}

impl KafkaCommitter {
    /// Fences the earlier producers of `writer`, and settles the transaction that they left open.
    pub fn take_over(cluster: &Cluster, context: &Context, writer: usize) -> Result<Self> {
        let Identity { job, incarnation } = &context.identity;
        let id = format!("millrace-{job}-{incarnation}-{}-{writer}", context.step);
        let sender = Sender::new(cluster.connect(&[
            ("transactional.id", &id),
            ("delivery.report.only.error", "true"),
            // No limit, since transactions are bounded.
            ("queue.buffering.max.messages", "0"),
        ])?);
        let committer = Self { cluster: cluster.clone(), id, epoch: context.epoch, sender };

        // Without a connection, `init_transactions` would sleep before it looked for one again.
        let producer = committer.sender.producer();
        (producer.client().fetch_metadata(Some(progress::TOPIC), TIMEOUT))
            .and_then(|_| producer.init_transactions(TIMEOUT))
            .map_err(|error| committer.cannot("start transactions", error))?;
        // Kafka favours whoever made that call last, which may be us though we are superseded.
        context.host.confirm_epoch()?;
        Ok(committer)
    }

    fn transact(&mut self, messages: &[Message<'_>], marker: Marker) -> Result<()> {
        (self.sender.producer().begin_transaction())
            .map_err(|error| self.cannot("begin a transaction", error))?;
        let runs = messages.chunk_by(|a, b| a.topic == b.topic);
        for batch in runs.flat_map(|run| run.chunks(SEND_MESSAGES)) {
            let topic = batch[0].topic;
            self.sender.send(topic, batch).map_err(|code| self.refused(topic, code))?;
        }

        let marker = serde_json::to_vec(&marker)?;
        let record = BaseRecord::to(progress::TOPIC).partition(progress::PARTITION);
        (self.sender.producer().send(record.key(&self.id).payload(&marker)))
            .map_err(|(error, _)| self.cannot("write a progress marker", error))?;

        self.await_delivery()?;
        (self.sender.producer().commit_transaction(TIMEOUT))
            .map_err(|error| self.cannot("commit a transaction", error))
    }

    fn await_delivery(&self) -> Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        while !self.sender.drains_within(LISTEN_EVERY) {
            self.listen();
            if let Some((topic, code)) = self.sender.producer().context().undelivered() {
                return Err(self.refused(&topic, code));
            }
            if Instant::now() > deadline {
                let cause = format!("no acknowledgement within {TIMEOUT:?}");
                return Err(self.cannot("deliver messages", cause));
            }
        }
        Ok(())
    }

    fn listen(&self) {
        self.sender.producer().poll(Duration::from_millis(1));
    }

    fn refused(&self, topic: &str, code: RDKafkaErrorCode) -> Fault {
        // Once one message has failed the others are refused too, and only the first says why.
        self.listen();
        let first = self.sender.producer().context().undelivered();
        let (topic, code) = first.unwrap_or_else(|| (topic.to_owned(), code));
        let remedy = match code {
            RDKafkaErrorCode::MessageSizeTooLarge => {
                "; the topic's `max.message.bytes` must be at least the property `message.max.bytes`"
            }
            _ => "",
        };
        self.cannot(format_args!("write to `{topic}`"), format_args!("{code}{remedy}"))
    }

    fn cannot(&self, action: impl Display, cause: impl Display) -> Fault {
        self.listen();
        self.sender.producer().context().cannot(action, cause)
    }
}

impl Committer for KafkaCommitter {
    fn release(&mut self, checkpoint: u64, staged: Bytes) -> Result<()> {
        let Staged { epoch, messages } = Staged::read(&staged)?;
        // Nobody else has had what was staged in our own epoch.
        let marker = if epoch == self.epoch {
            None
        } else {
            progress::last_marker(&self.cluster, &self.id)?
        };
        let mut done = marker.map_or(0, |marker| marker.done(checkpoint, messages.len()));

        // What was reported while nothing was being sent explains no failure from here on.
        self.listen();
        self.sender.producer().context().forget_complaint();
        while done < messages.len() {
            let transaction = next_transaction(&messages[done..]);
            done += transaction.len();
            self.transact(transaction, Marker { checkpoint, messages: done })?;
        }
        Ok(())
    }
}

/// As many of the first messages as one transaction takes, and at least one.
fn next_transaction<'a, 'b>(messages: &'a [Message<'b>]) -> &'a [Message<'b>] {
    let mut bytes = 0;
    let fitting = messages.iter().take(TRANSACTION_MESSAGES).take_while(|message| {
        bytes += message.size();
        bytes <= TRANSACTION_BYTES
    });
    &messages[..fitting.count().max(1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transactions_are_bounded_but_never_empty() {
        let bytes = vec![0; TRANSACTION_BYTES + 1];
        let taken = |count, size| {
            let message = Message { topic: "t", key: None, value: &bytes[..size] };
            next_transaction(&vec![message; count]).len()
        };
        assert_eq!(taken(3, 1), 3);
        assert_eq!(taken(TRANSACTION_MESSAGES + 1, 1), TRANSACTION_MESSAGES);
        assert_eq!(taken(5, TRANSACTION_BYTES / 4), 4);
        assert_eq!(taken(2, TRANSACTION_BYTES + 1), 1);
    }
}
