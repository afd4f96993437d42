//! Stages messages, and publishes them after their checkpoint or at once.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use millrace_dataflow::{Committer, Context, Courier, Guarantee, Rejection, Result, Sink, Writer};

use super::MAX_PACKET_BYTES;
use super::broker::{Broker, MqttAccess};
use super::publisher::{Published, Publisher};
use super::topic::topic_objection;
use crate::message::Message;
use crate::outbox::{Gate, Outbox, Staged, messages_in};
use crate::stall::Stall;
use crate::{MessageShape, SettingError, Topic};

/// The most that a packet adds to its topic and payload.
const FRAMING_BYTES: usize = 10;

/// Publishes to MQTT. A crash or a lost connection may repeat messages.
#[derive(Clone)]
pub struct MqttSink {
    broker: Broker,
    retain: bool,
    shape: MessageShape,
    limit: PacketLimit,
    is_staged: bool,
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
        Ok(Self { broker, retain, shape, limit, is_staged: true })
    }

    /// Says whether output waits for its checkpoint, as it does by default.
    pub fn with_staging(self, is_staged: bool) -> Self {
        Self { is_staged, ..self }
    }

    fn connect(&self, client_id: &str) -> Result<Publisher> {
        let publisher = Publisher::connect(&self.broker, client_id.to_owned())?;
        let limit = publisher.max_packet_bytes().unwrap_or(MAX_PACKET_BYTES);
        self.limit.0.store(limit, Ordering::Relaxed);
        Ok(publisher)
    }

    fn line(&self, context: &Context, writer: usize) -> Result<Box<Line>> {
        // With an id for each epoch, a superseded writer cannot push its successor off the broker.
        let Context { identity, step, epoch, .. } = context;
        let client_id = format!("millrace-{}-out-{step}-{writer}-{epoch}", identity.incarnation);
        let publisher = self.connect(&client_id)?;
        let (sink, context) = (self.clone(), context.clone());
        Ok(Box::new(Line { sink, context, client_id, publisher, refused: Vec::new() }))
    }
}

impl Sink for MqttSink {
    fn guarantee(&self) -> Guarantee {
        self.broker.guarantee()
    }

    fn is_staged(&self) -> bool {
        self.is_staged
    }

    fn probe(&self) -> Result<()> {
        Publisher::probe(&self.broker)
    }

    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>> {
        // No broker fences us, so a writer that is superseded must not even begin.
        context.host.confirm_epoch()?;
        Ok(self.line(context, writer)?)
    }

    fn courier(&self, context: &Context) -> Result<Option<Box<dyn Courier>>> {
        Ok(Some(self.line(context, context.channel.index)?))
    }

    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Outbox::new(context, self.shape.clone(), self.limit.clone())))
    }
}

/// The largest packet that the broker takes. Each connection learns it.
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

/// A writer's connection, which is made again whenever it is lost.
struct Line {
    sink: MqttSink,
    context: Context,
    client_id: String,
    publisher: Publisher,
    refused: Vec<Rejection>,
}

impl Line {
    /// Publishes until the broker has answered for each message. `may_go_on` is asked before each
    /// new connection.
    fn deliver(
        &mut self,
        messages: Vec<Message<'_>>,
        may_go_on: impl Fn(&Context) -> Result<()>,
    ) -> Result<()> {
        let Self { sink, context, client_id, publisher, refused } = self;
        // A refusal is then about the job and not a row, and an edit of the topic must mend it.
        let fixed = sink.shape.topic.fixed();
        let mut limit = sink.limit.clone();
        let mut passed = Vec::with_capacity(messages.len());
        for message in messages {
            let message = Message { topic: fixed.unwrap_or(message.topic), ..message };
            // It may have been staged before the broker's limit was known.
            match limit.objection(&message)? {
                Some(reason) => refused.push(Rejection::of_message(message.value, reason)),
                None => passed.push(message),
            }
        }

        let (mut rest, mut stall) = (&passed[..], Stall::new(context));
        while !rest.is_empty() {
            while !publisher.is_usable() {
                may_go_on(context)?;
                match sink.connect(client_id) {
                    Ok(connected) => *publisher = connected,
                    Err(fault) => stall.sit_out(fault)?,
                }
            }
            let refused = fixed.is_none().then_some(&mut *refused);
            let Published { count, loss } =
                publisher.publish(rest, sink.retain, refused, &mut stall)?;
            rest = &rest[count..];
            if count > 0 {
                stall = Stall::new(context);
            }
            loss.map_or(Ok(()), |fault| stall.sit_out(fault))?;
        }
        Ok(())
    }
}

impl Committer for Line {
    fn release(&mut self, _: u64, staged: Bytes) -> Result<()> {
        self.deliver(Staged::read(&staged)?.messages, |context| context.host.confirm_epoch())
    }

    fn take_refused(&mut self) -> Vec<Rejection> {
        mem::take(&mut self.refused)
    }
}

impl Courier for Line {
    fn send(&mut self, parcels: &[Bytes], refused: &mut Vec<Rejection>) -> Result<()> {
        self.deliver(messages_in(parcels)?, |_| Ok(()))?;
        refused.append(&mut self.refused);
        Ok(())
    }
}
