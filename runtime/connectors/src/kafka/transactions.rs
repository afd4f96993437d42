//! Kafka as a transactional log.

use anyhow::Context as _;
use millrace_dataflow::{Context, Identity, Result};
use rdkafka::producer::{BaseRecord, Producer as _};

use super::TIMEOUT;
use super::cluster::Cluster;
use super::committer::TRANSACTION_MESSAGES;
use super::log::{Marker, TransactionalLog};
use super::producer::{Producer, Producers};
use super::progress;
use super::refusal::Refusal;
use crate::message::Message;

pub(super) struct Transactions {
    cluster: Cluster,
    /// The transactional id, and the key of the markers.
    id: String,
    producers: Producers,
    /// Present from a take-over until a transaction fails.
    producer: Option<Producer>,
}

impl Transactions {
    pub fn new(cluster: &Cluster, context: &Context, writer: usize) -> Result<Self> {
        let Identity { job, incarnation } = &context.identity;
        let id = format!("millrace-{job}-{incarnation}-{}-{writer}", context.step);
        let producers = Producers::new(cluster)?;
        Ok(Self { cluster: cluster.clone(), id, producers, producer: None })
    }
}

impl TransactionalLog for Transactions {
    fn take_over(&mut self) -> Result<()> {
        let producer =
            self.producers.connect(Some(progress::TOPIC), &[("transactional.id", &self.id)])?;
        (producer.native().init_transactions(TIMEOUT))
            .map_err(|error| producer.cannot("start transactions", error))?;
        self.producer = Some(producer);
        Ok(())
    }

    fn last_marker(&mut self) -> Result<Option<Marker>> {
        progress::last_marker(&self.cluster, &self.id)
    }

    fn commit(&mut self, messages: &[Message<'_>], marker: &Marker) -> Result<Option<Refusal>> {
        let mut producer = self.producer.take().context("the log has not been taken over")?;
        (producer.native().begin_transaction())
            .map_err(|error| producer.cannot("begin a transaction", error))?;
        let marker = serde_json::to_vec(marker)?;
        let record = BaseRecord::to(progress::TOPIC).partition(progress::PARTITION);
        let mut record = Some(record.key(self.id.as_bytes()).payload(&marker[..]));
        // librdkafka's copy of a small message is many times its size.
        for portion in messages.chunks(TRANSACTION_MESSAGES) {
            producer.queue(portion);
            if let Some(record) = record.take() {
                producer.queue_record(record);
            }
            if let Some(undelivered) = producer.await_delivery(TIMEOUT, Err)? {
                return self.producers.judge(&producer, undelivered).map(Some);
            }
        }
        (producer.native().commit_transaction(TIMEOUT))
            .map_err(|error| producer.cannot("commit a transaction", error))?;
        self.producer = Some(producer);
        Ok(None)
    }
}
