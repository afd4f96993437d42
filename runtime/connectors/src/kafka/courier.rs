//! Sends messages at once, without transactions.

use bytes::Bytes;
use millrace_dataflow::{Context, Courier, Rejection, Result};

use super::producer::{Producer, Producers};
use super::refusal::Refusal;
use crate::message::Message;
use crate::outbox::messages_in;
use crate::stall::{NOTABLE_SILENCE, Stall, persist};

pub(super) struct KafkaCourier {
    context: Context,
    /// The sink's topic, unless each row has its own.
    topic: Option<String>,
    producers: Producers,
    /// Absent after a failure.
    producer: Option<Producer>,
}

impl KafkaCourier {
    pub fn open(producers: Producers, topic: Option<String>, context: &Context) -> Result<Self> {
        let mut courier = Self { context: context.clone(), topic, producers, producer: None };
        courier.producer = Some(courier.connect()?);
        Ok(courier)
    }

    fn connect(&self) -> Result<Producer> {
        // A producer that never gives up on a message never sends it twice.
        self.producers.connect(self.topic.as_deref(), &[("message.timeout.ms", "0")])
    }

    /// A broker refuses a whole batch for one message. Each half then goes by itself, with those
    /// that did arrive, so that a key's last message is still the last.
    fn deliver(&mut self, messages: &[Message<'_>], refused: &mut Vec<Rejection>) -> Result<()> {
        match (persist(&self.context.clone(), || self.attempt(messages))?, messages) {
            (None, _) => {}
            (Some(refusal), [only]) => refused.push(refusal.rejection(only)),
            (Some(_), _) => {
                let (front, back) = messages.split_at(messages.len() / 2);
                self.deliver(front, refused)?;
                self.deliver(back, refused)?;
            }
        }
        Ok(())
    }

    fn attempt(&mut self, messages: &[Message<'_>]) -> Result<Option<Refusal>> {
        let mut producer = self.producer.take().map_or_else(|| self.connect(), Ok)?;
        producer.queue(messages);
        let mut stall = Stall::new(&self.context);
        let undelivered = producer.await_delivery(NOTABLE_SILENCE, |fault| stall.endure(&fault))?;
        if let Some(undelivered) = undelivered {
            return self.producers.judge(&producer, undelivered).map(Some);
        }
        self.producer = Some(producer);
        Ok(None)
    }
}

impl Courier for KafkaCourier {
    fn send(&mut self, parcels: &[Bytes], refused: &mut Vec<Rejection>) -> Result<()> {
        self.deliver(&messages_in(parcels)?, refused)
    }
}
