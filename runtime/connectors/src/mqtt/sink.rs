//! Stages messages in checkpoints, and publishes them once those are durable.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use millrace_dataflow::{Committer, Context, Guarantee, Rejection, Result, Sink, Writer};

use super::MAX_PACKET_BYTES;
use super::broker::{Broker, MqttAccess};
use super::publisher::Publisher;
use super::topic::topic_objection;
use crate::message::Message;
use crate::outbox::{Gate, Outbox, Staged};
use crate::{MessageShape, SettingError, Topic};

/// The most that a packet adds to its topic and payload.
const FRAMING_BYTES: usize = 10;

/// Publishes to MQTT. A crash during a release repeats that checkpoint's messages.
#[derive(Clone)]
pub struct MqttSink {
    broker: Broker,
    retain: bool,
    shape: MessageShape,
    limit: PacketLimit,
}

impl MqttSink {
    /// Checks the settings. With `retain`, the broker keeps each topic's last message.
    pub fn new(
        access: MqttAccess,
        retain: bool,
        shape: MessageShape,
    ) -> Result<Self, SettingError> {
        let broker = Broker::new(access)?;
        if let Topic::Fixed(topic) = &shape.topic
            && let Some(objection) = topic_objection(topic)
        {
            return Err(SettingError::new("topic", objection));
        }
        let limit = PacketLimit(Arc::new(AtomicU32::new(MAX_PACKET_BYTES)));
        Ok(Self { broker, retain, shape, limit })
    }

    fn connect(&self, context: &Context, writer: usize) -> Result<Publisher> {
        // A superseded writer must not push its successor off the broker.
        context.host.confirm_epoch()?;
        let id = format!("millrace-{}-out-{}-{writer}", context.identity.incarnation, context.step);
        let publisher = Publisher::connect(&self.broker, id)?;
        let limit = publisher.max_packet_bytes().unwrap_or(MAX_PACKET_BYTES);
        self.limit.0.store(limit, Ordering::Relaxed);
        Ok(publisher)
    }
}

impl Sink for MqttSink {
    fn guarantee(&self) -> Guarantee {
        self.broker.guarantee()
    }

    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>> {
        let publisher = self.connect(context, writer)?;
        Ok(Box::new(MqttCommitter {
            sink: self.clone(),
            context: context.clone(),
            writer,
            publisher,
            refused: Vec::new(),
        }))
    }

    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Outbox::new(context, self.shape.clone(), self.limit.clone())))
    }
}

/// The largest packet that the broker takes. Committers learn it, and start before the writers.
#[derive(Clone)]
struct PacketLimit(Arc<AtomicU32>);

impl Gate for PacketLimit {
    fn objection(&mut self, message: &Message<'_>) -> Result<Option<String>> {
        let size = message.topic.len() + message.value.len() + FRAMING_BYTES;
        let limit = self.0.load(Ordering::Relaxed) as usize;
        if size > limit {
            return Ok(Some(format!("the message needs {size} bytes; the broker takes {limit}")));
        }
        Ok(topic_objection(message.topic))
    }
}

struct MqttCommitter {
    sink: MqttSink,
    context: Context,
    writer: usize,
    publisher: Publisher,
    refused: Vec<Rejection>,
}

impl Committer for MqttCommitter {
    fn release(&mut self, _: u64, staged: Bytes) -> Result<()> {
        let mut messages = Staged::read(&staged)?.messages;
        let mut refused = Some(&mut self.refused);
        // A refusal is then about the job and not a row, and an edit of the topic must mend it.
        if let Topic::Fixed(topic) = &self.sink.shape.topic {
            messages.iter_mut().for_each(|message| message.topic = topic);
            refused = None;
        }
        let mut rest = &messages[..];
        while !rest.is_empty() {
            if !self.publisher.is_usable() {
                self.publisher = self.sink.connect(&self.context, self.writer)?;
            }
            rest =
                &rest[self.publisher.publish(rest, self.sink.retain, refused.as_deref_mut())?..];
        }
        Ok(())
    }

    fn take_refused(&mut self) -> Vec<Rejection> {
        std::mem::take(&mut self.refused)
    }
}
