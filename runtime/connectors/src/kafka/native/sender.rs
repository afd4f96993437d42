//! Sends messages in batches.

use std::collections::HashMap;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;

use super::{TopicHandle, millis};
use crate::kafka::listener::Listener;
use crate::message::Message;

/// A producer that takes messages in batches.
pub(in crate::kafka) struct Sender {
    /// Declared first, and so dropped first.
    topics: HashMap<String, TopicHandle>,
    producer: BaseProducer<Listener>,
}

impl Sender {
    pub fn new(producer: BaseProducer<Listener>) -> Self {
        Self { topics: HashMap::new(), producer }
    }

    pub fn producer(&self) -> &BaseProducer<Listener> {
        &self.producer
    }

    /// Queues copies of `messages` for `topic`, in order, each for the partition of its key.
    pub fn send(&mut self, topic: &str, messages: &[Message<'_>]) -> Result<(), Code> {
        // A new handle asks for the topic's partitions at once.
        if !self.topics.contains_key(topic) {
            // SAFETY: `topics` is dropped before the producer.
            let handle = unsafe { TopicHandle::new(self.producer.client().native_ptr(), topic) }?;
            self.topics.insert(topic.to_owned(), handle);
        }
        // The batch call knows neither headers nor timestamps.
        if messages.iter().all(|message| message.headers.is_empty() && message.millis.is_none()) {
            self.send_together(topic, messages)
        } else {
            messages.iter().try_for_each(|message| self.send_alone(topic, message))
        }
    }

    fn send_alone(&self, topic: &str, message: &Message<'_>) -> Result<(), Code> {
        let add = |all: OwnedHeaders, &(key, value): &_| all.insert(Header::<&[u8]> { key, value });
        let record = BaseRecord {
            key: message.key,
            payload: message.payload(),
            timestamp: message.millis,
            headers: Some(message.headers.iter().fold(OwnedHeaders::new(), add)),
            ..BaseRecord::to(topic)
        };
        self.send_record(record)
    }

    /// Queues a copy of one record.
    pub fn send_record(&self, record: BaseRecord<'_, [u8], [u8]>) -> Result<(), Code> {
        self.producer
            .send(record)
            .map_err(|(error, _)| error.rdkafka_error_code().unwrap_or(Code::Fail))
    }

    fn send_together(&self, topic: &str, messages: &[Message<'_>]) -> Result<(), Code> {
        const BY_PARTITIONER: i32 = -1;
        let topic = self.topics[topic].0.as_ptr();
        let mut batch = Vec::from_iter(messages.iter().map(|message| sys::rd_kafka_message_t {
            err: NO_ERROR,
            rkt: ptr::null_mut(),
            partition: BY_PARTITIONER,
            payload: message.payload().map_or(ptr::null(), <[u8]>::as_ptr).cast_mut().cast(),
            len: message.value.len(),
            key: message.key.map_or(ptr::null(), <[u8]>::as_ptr).cast_mut().cast(),
            key_len: message.key.map_or(0, <[u8]>::len),
            offset: 0,
            _private: ptr::null_mut(),
        }));
        let count = batch.len().try_into().map_err(|_| Code::QueueFull)?;
        let (flags, first) = (sys::RD_KAFKA_MSG_F_COPY, batch.as_mut_ptr());
        // SAFETY: with this flag the call only reads the keys and values, and keeps no pointer.
        unsafe { sys::rd_kafka_produce_batch(topic, BY_PARTITIONER, flags, first, count) };
        batch.iter().find(|sent| sent.err != NO_ERROR).map_or(Ok(()), |sent| Err(sent.err.into()))
    }

    /// Whether the queue empties within `patience`. It returns the moment that it does, where the
    /// rdkafka crate's `flush` looks only every 100 ms.
    pub fn drains_within(&self, patience: Duration) -> bool {
        let client = self.producer.client().native_ptr();
        // SAFETY: the client is live.
        unsafe { sys::rd_kafka_flush(client, millis(patience)) == NO_ERROR }
    }
}
