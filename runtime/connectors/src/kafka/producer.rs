//! An idempotent producer that waits for its messages to be acknowledged.

use std::fmt::Display;
use std::time::{Duration, Instant};

use millrace_dataflow::{Fault, Result};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};

use super::cluster::Cluster;
use super::listener::Listener;
use super::native::Sender;
use super::refusal::Refusal;
use super::rules::Rulebook;
use super::{TIMEOUT, progress};
use crate::message::Message;

/// Few enough that sending overlaps with queueing.
const SEND_MESSAGES: usize = 2048;
/// How soon a failed delivery is noticed.
const LISTEN_EVERY: Duration = Duration::from_millis(20);

/// The topic and error of a message that was not delivered.
type Undelivered = (String, RDKafkaErrorCode);

/// Makes the producers of one writer. One that has failed to deliver a message would go on with a
/// gap in its sequence numbers, so it is replaced.
pub(super) struct Producers {
    cluster: Cluster,
    batch_bytes: usize,
}

impl Producers {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        Ok(Self { cluster: cluster.clone(), batch_bytes: cluster.property("batch.size")?.parse()? })
    }

    /// A producer that is connected, and knows the partitions of `topic`.
    pub fn connect(&self, topic: Option<&str>, properties: &[(&str, &str)]) -> Result<Producer> {
        let batch_bytes = self.batch_bytes.to_string();
        let usual = [
            ("batch.size", &*batch_bytes),
            ("delivery.report.only.error", "true"),
            ("enable.idempotence", "true"),
            // No limit, since what is sent at a time is bounded.
            ("queue.buffering.max.messages", "0"),
        ];
        let sender = Sender::new(self.cluster.connect(&[&usual, properties].concat())?);
        let producer = Producer { sender, unqueued: None };
        // librdkafka looks for a producer id every 500 ms, and whenever it gets metadata. The first
        // answer ends the connection that it came by, so it takes a second.
        for _ in 0..2 {
            (producer.native().client().fetch_metadata(topic, TIMEOUT))
                .map_err(|error| producer.cannot("connect", error))?;
        }
        Ok(producer)
    }

    /// Tells whether a failed delivery is a refusal, and else gives its fault.
    pub fn judge(&mut self, producer: &Producer, (topic, code): Undelivered) -> Result<Refusal> {
        let refusal = Refusal::of(code).filter(|_| topic != progress::TOPIC);
        let refusal =
            refusal.ok_or_else(|| producer.cannot(format_args!("write to `{topic}`"), code))?;
        // A topic's limit is on whole batches, so it may be that no message is at fault.
        if refusal == Refusal::Size
            && let Some(limit) = Rulebook::new(&self.cluster)?.rules(&topic)?.max_bytes
        {
            self.batch_bytes = limit.clamp(1, self.batch_bytes);
        }
        Ok(refusal)
    }
}

pub(super) struct Producer {
    sender: Sender,
    /// The first message that could not even be queued.
    unqueued: Option<Undelivered>,
}

impl Producer {
    pub fn native(&self) -> &BaseProducer<Listener> {
        self.sender.producer()
    }

    pub fn queue(&mut self, messages: &[Message<'_>]) {
        let runs = messages.chunk_by(|a, b| a.topic == b.topic);
        let mut batches = runs.flat_map(|run| run.chunks(SEND_MESSAGES));
        let queued = batches.try_for_each(|batch| {
            let topic = batch[0].topic;
            self.sender.send(topic, batch).map_err(|code| (topic.to_owned(), code))
        });
        self.unqueued = self.unqueued.take().or(queued.err());
    }

    pub fn queue_record(&mut self, record: BaseRecord<'_, [u8], [u8]>) {
        let topic = record.topic;
        if let Err(code) = self.sender.send_record(record) {
            self.unqueued.get_or_insert_with(|| (topic.to_owned(), code));
        }
    }

    /// Waits until all that is queued has been delivered, or until one message has not. Whenever
    /// the brokers have been silent for `patience`, `on_silence` decides whether to wait on.
    pub fn await_delivery(
        &mut self,
        patience: Duration,
        mut on_silence: impl FnMut(Fault) -> Result<()>,
    ) -> Result<Option<Undelivered>> {
        let (mut waiting, mut since) = (self.native().in_flight_count(), Instant::now());
        while !self.sender.drains_within(LISTEN_EVERY) {
            self.listen();
            // Once one message has failed the others are refused too, and only the first says why.
            if let Some(undelivered) = self.native().context().take_undelivered() {
                return Ok(Some(undelivered));
            }
            let left = self.native().in_flight_count();
            if left < waiting {
                (waiting, since) = (left, Instant::now());
            } else if since.elapsed() > patience {
                let cause = format!("no acknowledgement within {patience:?}");
                on_silence(self.cannot("deliver messages", cause))?;
                since = Instant::now();
            }
        }
        // What was reported so far has proved harmless.
        self.native().context().forget_complaint();
        Ok(self.native().context().take_undelivered().or(self.unqueued.take()))
    }

    pub fn cannot(&self, action: impl Display, cause: impl Display) -> Fault {
        self.listen();
        self.native().context().cannot(action, cause)
    }

    fn listen(&self) {
        self.native().poll(Duration::from_millis(1));
    }
}
