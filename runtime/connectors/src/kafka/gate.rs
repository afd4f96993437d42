//! Rejects the messages that Kafka is known to refuse, while their rows are still at hand.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use millrace_dataflow::{Context, Result, now};
use rdkafka::error::RDKafkaErrorCode;

use super::client::{Client, unusable};
use super::cluster::Cluster;
use super::progress;
use super::rules::{Rulebook, Rules};
use super::settings::topic_objection;
use crate::message::Message;
use crate::outbox::Gate;
use crate::stall::persist;

/// The most that the headers of a batch and of its only record add to a key and a value.
const FRAMING_BYTES: usize = 100;
/// The most that each of a message's own headers adds to its name and value.
const HEADER_FRAMING_BYTES: usize = 10;
/// For how long what is known of a topic may reject rows, since its user may create or change it.
const REMEMBER_FOR: Duration = Duration::from_secs(5);

pub(super) struct KafkaGate {
    context: Context,
    producer: ProducerRules,
    /// Says which topics exist, unless a missing one is for the brokers to create.
    directory: Option<Client>,
    rulebook: Rulebook,
    /// Each topic's rules, or the objection to it.
    known: HashMap<String, Result<Rules, String>>,
    /// When `known` was last emptied.
    since: Instant,
    /// The topic of the last message that passed. The next mostly has the same.
    last: Option<(String, Rules)>,
}

impl KafkaGate {
    pub fn new(cluster: &Cluster, context: &Context, directory: Option<Client>) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            producer: ProducerRules {
                max_bytes: cluster.property("message.max.bytes")?.parse()?,
                compresses: cluster.compresses(),
            },
            directory,
            rulebook: Rulebook::new(cluster)?,
            known: HashMap::new(),
            since: Instant::now(),
            last: None,
        })
    }

    fn judge(&mut self, message: &Message<'_>) -> Result<Option<String>> {
        let topic = message.topic;
        if let Some((_, rules)) = self.last.as_ref().filter(|(last, _)| last == topic) {
            return Ok(self.producer.objection(message, rules));
        }
        if !self.known.contains_key(topic) {
            self.known.insert(topic.to_owned(), persist(&self.context, || self.look_up(topic))?);
        }
        Ok(match &self.known[topic] {
            Ok(rules) => {
                self.last = Some((topic.to_owned(), *rules));
                self.producer.objection(message, rules)
            }
            Err(objection) => Some(objection.clone()),
        })
    }

    fn look_up(&self, topic: &str) -> Result<Result<Rules, String>> {
        use RDKafkaErrorCode::{InvalidTopic, TopicAuthorizationFailed, UnknownTopicOrPartition};
        if let Some(objection) = topic_objection(topic).or_else(|| progress::objection(topic)) {
            return Ok(Err(objection));
        }
        if let Some(directory) = &self.directory
            && let Err(reason @ (InvalidTopic | TopicAuthorizationFailed | UnknownTopicOrPartition)) =
                directory.look_up(topic)?
        {
            return Ok(Err(unusable(topic, reason)));
        }
        self.rulebook.rules(topic).map(Ok)
    }
}

impl Gate for KafkaGate {
    fn objection(&mut self, message: &Message<'_>) -> Result<Option<String>> {
        let objection = self.judge(message)?;
        if objection.is_none() || self.since.elapsed() < REMEMBER_FOR {
            return Ok(objection);
        }
        self.known.clear();
        (self.last, self.since) = (None, Instant::now());
        self.judge(message)
    }
}

/// What the sink's properties say of the messages that it can send.
pub(super) struct ProducerRules {
    pub max_bytes: usize,
    pub compresses: bool,
}

impl ProducerRules {
    pub fn objection(&self, message: &Message<'_>, topic: &Rules) -> Option<String> {
        let size = message.size();
        let framed = size + FRAMING_BYTES + message.headers.len() * HEADER_FRAMING_BYTES;
        let too_large = |limit| Some(format!("the message has {size} bytes, too many for {limit}"));
        if framed > self.max_bytes {
            return too_large("the property `message.max.bytes`");
        }
        if !self.compresses && topic.max_bytes.is_some_and(|max_bytes| framed > max_bytes) {
            return too_large("the topic's `max.message.bytes`");
        }
        let is_ahead = |millis: i64| {
            topic.max_millis_ahead.is_some_and(|ahead| millis - now() / 1_000_000 > ahead)
        };
        let objection = match (message.key, message.millis) {
            (None, _) if message.is_tombstone => "a tombstone needs a key, and `key` gave null",
            (None, _) if topic.is_compacted => "the topic is compacted, so a message needs a `key`",
            // To librdkafka, zero stands for the present.
            (_, Some(..=0)) => "`timestamp` must be after the start of 1970",
            (_, Some(millis)) if is_ahead(millis) => {
                "`timestamp` is further ahead than the topic's `message.timestamp.after.max.ms`"
            }
            _ => return None,
        };
        Some(objection.to_owned())
    }
}
