//! Fetches messages in batches.

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{Event, TopicHandle, last_error, millis};
use crate::kafka::TopicPartition;
use crate::kafka::listener::Listener;

/// Fetches chosen partitions, in batches.
pub(in crate::kafka) struct Fetcher {
    queue: NonNull<sys::rd_kafka_queue_t>,
    /// The topic and number of each partition being fetched, by the caller's index for it.
    started: HashMap<usize, (TopicHandle, i32)>,
    consumer: Arc<BaseConsumer<Listener>>,
}

// SAFETY: a queue may be served from any thread, and `&mut self` makes that one at a time.
unsafe impl Send for Fetcher {}

impl Fetcher {
    pub fn new(consumer: Arc<BaseConsumer<Listener>>) -> Self {
        // SAFETY: the client is live, and is kept until the queue has been destroyed.
        let queue = unsafe { sys::rd_kafka_queue_new(consumer.client().native_ptr()) };
        let queue = NonNull::new(queue).expect("librdkafka aborts when out of memory");
        Self { queue, started: HashMap::new(), consumer }
    }

    /// Starts fetching a partition at `offset`. Its events carry `index`.
    pub fn start(&mut self, index: usize, from: &TopicPartition, offset: i64) -> Result<(), Code> {
        self.stop(index);
        // SAFETY: `started` is emptied before the consumer is dropped.
        let topic = unsafe { TopicHandle::new(self.consumer.client().native_ptr(), &from.topic) }?;
        let (handle, queue) = (topic.0.as_ptr(), self.queue.as_ptr());
        // SAFETY: the topic and the queue are live, and belong to the same client.
        if unsafe { sys::rd_kafka_consume_start_queue(handle, from.number, offset, queue) } != 0 {
            return Err(last_error());
        }
        self.started.insert(index, (topic, from.number));
        Ok(())
    }

    pub fn is_started(&self, index: usize) -> bool {
        self.started.contains_key(&index)
    }

    /// Stops fetching a partition, if it was started.
    pub fn stop(&mut self, index: usize) {
        if let Some((topic, number)) = self.started.remove(&index) {
            // SAFETY: the topic is live, and this partition of it was started.
            unsafe { sys::rd_kafka_consume_stop(topic.0.as_ptr(), number) };
        }
    }

    /// Up to `limit` events. It waits for that many until `patience` is over.
    pub fn fetch(&mut self, limit: usize, patience: Duration) -> Events<'_> {
        let mut messages = Vec::with_capacity(limit);
        // SAFETY: there is room for `limit` pointers, of which the call fills as many as it says.
        unsafe {
            let (queue, room) = (self.queue.as_ptr(), messages.as_mut_ptr());
            let count = sys::rd_kafka_consume_batch_queue(queue, millis(patience), room, limit);
            messages.set_len(count.try_into().unwrap_or(0));
        }
        Events { fetcher: self, messages }
    }

    fn index_of(&self, topic: *mut sys::rd_kafka_topic_t, partition: i32) -> Option<usize> {
        let mut started = self.started.iter();
        let found =
            started.find(|(_, (own, number))| (own.0.as_ptr(), *number) == (topic, partition));
        found.map(|(index, _)| *index)
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        for index in Vec::from_iter(self.started.keys().copied()) {
            self.stop(index);
        }
        // SAFETY: nothing feeds the queue any more, and its client is still live.
        unsafe { sys::rd_kafka_queue_destroy(self.queue.as_ptr()) }
    }
}

/// The outcome of one fetch.
pub(in crate::kafka) struct Events<'a> {
    fetcher: &'a Fetcher,
    messages: Vec<*mut sys::rd_kafka_message_t>,
}

impl Events<'_> {
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    /// The events of the partitions that are being fetched, each with its partition's index.
    pub fn iter(&self) -> impl Iterator<Item = (usize, Event<'_>)> {
        // SAFETY: the messages are live until `self` is dropped.
        let place = |message: &*mut sys::rd_kafka_message_t| unsafe {
            ((**message).rkt, (**message).partition)
        };
        self.messages.chunk_by(move |a, b| place(a) == place(b)).flat_map(move |run| {
            let (topic, partition) = place(&run[0]);
            let index = self.fetcher.index_of(topic, partition);
            // SAFETY: as above, and the events borrow from `self`.
            run.iter().filter_map(move |message| Some((index?, unsafe { Event::new(&**message) })))
        })
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        for &message in &self.messages {
            // SAFETY: each message was handed to us once, and nothing borrows it any more.
            unsafe { sys::rd_kafka_message_destroy(message) }
        }
    }
}
