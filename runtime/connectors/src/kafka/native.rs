//! librdkafka's batch calls, which take far less CPU time than a call for each message.
//!
//! Each type here owns its client beside the handles that it got from it, and destroys those
//! first. No pointer leaves this module, and borrowed bytes do not outlive their message.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::bindings as sys;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;

use super::TopicPartition;
use super::cluster::Listener;
use crate::outbox::Message;

/// A counted reference to a topic. A client gives the same address for the same name.
struct TopicHandle(NonNull<sys::rd_kafka_topic_t>);

// SAFETY: librdkafka's topics may be used from any thread.
unsafe impl Send for TopicHandle {}

impl TopicHandle {
    /// # Safety
    /// `client` must be live, and outlive the handle.
    unsafe fn new(client: *mut sys::rd_kafka_t, name: &str) -> Result<Self, Code> {
        let name = CString::new(name).map_err(|_| Code::InvalidTopic)?;
        // SAFETY: the name is copied, and a null configuration stands for the client's.
        let topic = unsafe { sys::rd_kafka_topic_new(client, name.as_ptr(), ptr::null_mut()) };
        NonNull::new(topic).map(Self).ok_or_else(last_error)
    }
}

impl Drop for TopicHandle {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `new` took.
        unsafe { sys::rd_kafka_topic_destroy(self.0.as_ptr()) }
    }
}

/// What a [`Fetcher`] got.
pub(super) enum Event<'a> {
    /// A message. Without a value it is a tombstone.
    Message { offset: i64, millis: i64, key: Option<&'a [u8]>, value: Option<&'a [u8]> },
    /// All before this offset has been fetched, and there is no more for now.
    End { offset: i64 },
    /// Fetching failed, for the reason in `text`.
    Error { code: Code, text: &'a [u8] },
}

/// Fetches chosen partitions, in batches.
pub(super) struct Fetcher {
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
pub(super) struct Events<'a> {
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
            run.iter().filter_map(move |message| Some((index?, unsafe { event(&**message) })))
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

/// # Safety
/// `message` must have come from a fetch, and not have been destroyed.
unsafe fn event(message: &sys::rd_kafka_message_t) -> Event<'_> {
    let bytes = |start: *mut c_void, len| {
        // SAFETY: a message's key and payload are null, or as long as it says and as lasting.
        (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast::<u8>(), len) })
    };
    let (offset, payload) = (message.offset, bytes(message.payload, message.len));
    match Code::from(message.err) {
        Code::NoError => {
            // SAFETY: the message is live, and the kind of timestamp need not be asked for.
            let millis = unsafe { sys::rd_kafka_message_timestamp(message, ptr::null_mut()) };
            Event::Message {
                offset,
                millis,
                key: bytes(message.key, message.key_len),
                value: payload,
            }
        }
        Code::PartitionEOF => Event::End { offset },
        code => Event::Error { code, text: payload.unwrap_or_default() },
    }
}

/// A producer that takes messages in batches.
pub(super) struct Sender {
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
        const BY_PARTITIONER: i32 = -1;
        if !self.topics.contains_key(topic) {
            // SAFETY: `topics` is dropped before the producer.
            let handle = unsafe { TopicHandle::new(self.producer.client().native_ptr(), topic) }?;
            self.topics.insert(topic.to_owned(), handle);
        }
        let topic = self.topics[topic].0.as_ptr();
        let mut batch = Vec::from_iter(messages.iter().map(|message| sys::rd_kafka_message_t {
            err: NO_ERROR,
            rkt: ptr::null_mut(),
            partition: BY_PARTITIONER,
            payload: message.value.as_ptr().cast_mut().cast(),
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

fn last_error() -> Code {
    // SAFETY: this reads a variable of the calling thread.
    unsafe { sys::rd_kafka_last_error() }.into()
}

fn millis(span: Duration) -> i32 {
    span.as_millis().try_into().unwrap_or(i32::MAX)
}
