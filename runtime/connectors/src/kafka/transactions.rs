//! A producer whose every transaction carries a progress marker.

use std::fmt::Display;
use std::time::{Duration, Instant};

use millrace_dataflow::{Fault, Host, Result};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseRecord, Producer};

use super::TIMEOUT;
use super::cluster::Cluster;
use super::native::Sender;
use super::progress::{self, Marker};
use super::refusal::Refusal;
use crate::message::Message;

/// Few enough that sending overlaps with queueing.
const SEND_MESSAGES: usize = 2048;
/// How soon a failed delivery is noticed.
const LISTEN_EVERY: Duration = Duration::from_millis(20);

/// The topic and error of a message that was not delivered.
type Undelivered = (String, RDKafkaErrorCode);

pub(super) struct Transactions {
    id: String,
    sender: Sender,
}

impl Transactions {
    /// Fences the earlier producers with this id, and aborts a transaction that they left open.
    pub fn start(cluster: &Cluster, host: &dyn Host, id: &str, batch_bytes: usize) -> Result<Self> {
        let sender = Sender::new(cluster.connect(&[
            ("transactional.id", id),
            ("batch.size", &batch_bytes.to_string()),
            ("delivery.report.only.error", "true"),
            // No limit, since transactions are bounded.
            ("queue.buffering.max.messages", "0"),
        ])?);
        let transactions = Self { id: id.to_owned(), sender };

        // Without a connection, `init_transactions` would sleep before it looked for one again.
        let producer = transactions.sender.producer();
        (producer.client().fetch_metadata(Some(progress::TOPIC), TIMEOUT))
            .and_then(|_| producer.init_transactions(TIMEOUT))
            .map_err(|error| transactions.cannot("start transactions", error))?;
        // Kafka favours whoever made that call last, which may be us though we are superseded.
        host.confirm_epoch()?;
        Ok(transactions)
    }

    /// What was reported while nothing was being sent explains no failure from here on.
    pub fn forget_complaints(&self) {
        self.listen();
        self.sender.producer().context().forget_complaint();
    }

    /// Commits the messages with their marker, or tells which topic refused them and why. The
    /// transaction is then left open, and this producer is of no further use.
    pub fn commit(
        &mut self,
        messages: &[Message<'_>],
        marker: &Marker,
    ) -> Result<Option<(String, Refusal)>> {
        (self.sender.producer().begin_transaction())
            .map_err(|error| self.cannot("begin a transaction", error))?;
        if let Some((topic, code)) = self.deliver(messages, marker)? {
            return match Refusal::of(code).filter(|_| topic != progress::TOPIC) {
                Some(refusal) => Ok(Some((topic, refusal))),
                None => Err(self.cannot(format_args!("write to `{topic}`"), code)),
            };
        }
        (self.sender.producer().commit_transaction(TIMEOUT))
            .map_err(|error| self.cannot("commit a transaction", error))?;
        Ok(None)
    }

    fn deliver(
        &mut self,
        messages: &[Message<'_>],
        marker: &Marker,
    ) -> Result<Option<Undelivered>> {
        let marker = serde_json::to_vec(marker)?;
        let runs = messages.chunk_by(|a, b| a.topic == b.topic);
        let mut batches = runs.flat_map(|run| run.chunks(SEND_MESSAGES));
        let queued = batches.try_for_each(|batch| {
            self.sender.send(batch[0].topic, batch).map_err(|code| (batch[0].topic, code))
        });
        let queued = queued.and_then(|()| {
            let record = BaseRecord::to(progress::TOPIC).partition(progress::PARTITION);
            self.sender
                .send_record(record.key(self.id.as_bytes()).payload(&marker[..]))
                .map_err(|code| (progress::TOPIC, code))
        });
        // Once one message has failed the others are refused too, and only the first says why.
        let first = self.await_delivery()?;
        Ok(first.or(queued.err().map(|(topic, code)| (topic.to_owned(), code))))
    }

    /// Waits until all that is queued has been delivered, or until one message has not.
    fn await_delivery(&self) -> Result<Option<Undelivered>> {
        let deadline = Instant::now() + TIMEOUT;
        while !self.sender.drains_within(LISTEN_EVERY) {
            self.listen();
            if let Some(undelivered) = self.sender.producer().context().take_undelivered() {
                return Ok(Some(undelivered));
            }
            if Instant::now() > deadline {
                let cause = format!("no acknowledgement within {TIMEOUT:?}");
                return Err(self.cannot("deliver messages", cause));
            }
        }
        Ok(None)
    }

    fn listen(&self) {
        self.sender.producer().poll(Duration::from_millis(1));
    }

    pub fn cannot(&self, action: impl Display, cause: impl Display) -> Fault {
        self.listen();
        self.sender.producer().context().cannot(action, cause)
    }
}
