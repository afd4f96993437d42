//! Asks a cluster about its topics and offsets.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{iter, thread};

use millrace_dataflow::{Fault, Result};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::{Metadata, MetadataTopic};
use rdkafka::{Offset, TopicPartitionList};

use super::cluster::Cluster;
use super::listener::Listener;
use super::native::{Fetcher, TopicId, topic_ids};
use super::topics::Sizes;
use super::{TIMEOUT, TopicPartition};

/// How long a topic that has just been created may take to be known to all brokers.
const CREATION_TIME: Duration = Duration::from_secs(3);
const CREATION_POLL: Duration = Duration::from_millis(50);
/// How soon it is first checked whether an answer is missing because the credentials are wrong.
const FIRST_PATIENCE: Duration = Duration::from_millis(500);
/// How long to wait for an answer to a question that will be asked again anyway.
const HASTE: Duration = Duration::from_secs(2);

/// A consumer that joins no group.
#[derive(Clone)]
pub(super) struct Client {
    consumer: Arc<BaseConsumer<Listener>>,
    /// The broker that last gave metadata, and so is known to be up and connected.
    informant: Arc<Mutex<Option<i32>>>,
    timeout: Duration,
}

impl Client {
    /// A client that sees only committed messages, and creates no topic by asking about it.
    pub fn new(cluster: &Cluster) -> Result<Self> {
        Self::with(cluster, &[])
    }

    /// A client that differs from that in the given properties.
    pub fn with(cluster: &Cluster, properties: &[(&str, &str)]) -> Result<Self> {
        let usual = [
            ("allow.auto.create.topics", "false"),
            ("auto.commit.enable", "false"),
            ("auto.offset.reset", "error"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("isolation.level", "read_committed"),
        ];
        let consumer = Arc::new(cluster.connect(&[&usual, properties].concat())?);
        Ok(Self { consumer, informant: Arc::default(), timeout: TIMEOUT })
    }

    /// The same client, for questions that are soon given up.
    pub fn hasty(&self) -> Self {
        Self { timeout: HASTE, ..self.clone() }
    }

    pub fn listener(&self) -> &Listener {
        self.consumer.context()
    }

    pub fn cluster_id(&self) -> Result<String> {
        let id = self.consumer.client().fetch_cluster_id(self.timeout);
        id.ok_or_else(|| self.listener().cannot("learn the cluster's id", "no answer"))
    }

    /// Reads nothing until it is given partitions.
    pub fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.consumer.clone())
    }

    /// Listens for up to `patience`, and tells whether the client reported trouble.
    pub fn hears_trouble(&self, patience: Duration) -> bool {
        self.consumer.poll(patience).is_some()
    }

    /// The number of a topic's partitions, or the brokers' reason for giving none.
    pub fn look_up(&self, topic: &str) -> Result<Result<i32, RDKafkaErrorCode>> {
        let metadata = self.metadata(Some(topic), &format!("look up the topic `{topic}`"))?;
        Ok(metadata.topics().first().map_or(Err(RDKafkaErrorCode::UnknownTopicOrPartition), size))
    }

    /// The numbers of partitions of all topics whose names are wanted.
    pub fn sizes_of(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Sizes> {
        let metadata = self.metadata(None, "list the topics")?;
        let wanted = metadata.topics().iter().filter(|topic| is_wanted(topic.name()));
        let sizes = wanted.map(|topic| match size(topic) {
            Ok(size) => Ok((topic.name().to_owned(), size)),
            Err(reason) => Err(self.listener().fault(unusable(topic.name(), reason))),
        });
        sizes.collect()
    }

    fn metadata(&self, topic: Option<&str>, action: &str) -> Result<Metadata> {
        let mut patience = FIRST_PATIENCE;
        loop {
            match self.consumer.fetch_metadata(topic, patience) {
                Ok(metadata) => {
                    // The addresses in `brokers` have no ids.
                    *self.informant.lock() = Some(metadata.orig_broker_id()).filter(|id| *id >= 0);
                    return Ok(metadata);
                }
                Err(error) => {
                    let fault = self.cannot(action, &error);
                    patience *= 2;
                    if self.listener().is_locked_out() || patience > self.timeout {
                        return Err(fault);
                    }
                }
            }
        }
    }

    /// The number of partitions of a topic that has to exist, though maybe only just.
    pub fn partition_count(&self, topic: &str) -> Result<i32> {
        let deadline = Instant::now() + CREATION_TIME;
        loop {
            match self.look_up(topic)? {
                Ok(count) => return Ok(count),
                Err(_) if Instant::now() < deadline => thread::sleep(CREATION_POLL),
                Err(reason) => return Err(self.listener().fault(unusable(topic, reason))),
            }
        }
    }

    /// The id of each partition's topic.
    pub fn topic_ids(&self, partitions: &[TopicPartition]) -> Result<Vec<TopicId>> {
        let topics = BTreeSet::from_iter(partitions.iter().map(|place| place.topic.as_str()));
        let topics = Vec::from_iter(topics);
        let ask = |patience| {
            let broker = *self.informant.lock();
            topic_ids(&self.consumer, &topics, broker, patience)
        };
        let ids = ask(FIRST_PATIENCE).or_else(|_| {
            // The broker may be down, and a request for metadata finds one that is not.
            self.metadata(topics.first().copied(), "look up the topics")?;
            ask(self.timeout).map_err(|code| self.listener().cannot("describe the topics", code))
        })?;
        let id_of = |place: &TopicPartition| {
            ids[topics.partition_point(|topic| *topic < place.topic.as_str())].clone()
        };
        Ok(partitions.iter().map(id_of).collect())
    }

    /// Stores an offset of each partition in `group`, which must be the client's `group.id`.
    pub fn commit(&self, group: &str, partitions: &[TopicPartition], at: &[i64]) -> Result<()> {
        let offsets = list(partitions, at.iter().copied().map(Offset::Offset));
        let outcome = offsets.and_then(|offsets| self.consumer.commit(&offsets, CommitMode::Sync));
        outcome.map_err(|error| self.cannot(format_args!("commit to the group `{group}`"), &error))
    }

    /// The offset of each partition at `Beginning`, at `End`, or at the `Offset` of a time in
    /// milliseconds. There is none for a time after a partition's last message.
    pub fn offsets(&self, partitions: &[TopicPartition], at: Offset) -> Result<Vec<Option<i64>>> {
        let ask = || {
            let query = list(partitions, iter::repeat(at))?;
            let answer = self.consumer.offsets_for_times(query, self.timeout)?;
            let offsets = answer.elements().into_iter().map(|element| {
                element.error()?;
                Ok(element.offset().to_raw().filter(|offset| *offset >= 0))
            });
            offsets.collect::<Result<_, KafkaError>>()
        };
        ask().map_err(|error| self.cannot("get offsets from the partitions' leaders", &error))
    }

    /// The offset of each partition at `Beginning` or at `End`.
    pub fn bounds(&self, partitions: &[TopicPartition], at: Offset) -> Result<Vec<i64>> {
        let offsets: Option<_> = self.offsets(partitions, at)?.into_iter().collect();
        offsets.ok_or_else(|| self.listener().fault("a partition's leader gave no offset"))
    }

    fn cannot(&self, action: impl Display, error: &KafkaError) -> Fault {
        while self.hears_trouble(Duration::from_millis(10)) {}
        match error.rdkafka_error_code() {
            // A listener that wants TLS or SASL hangs up without a word on a client that has none.
            Some(RDKafkaErrorCode::BrokerTransportFailure) => self.listener().cannot(
                action,
                "no broker takes the connection; check `brokers`, and whether they need a `secretRef`",
            ),
            // Metadata that cannot be renewed expires, and then no partition is known.
            Some(RDKafkaErrorCode::UnknownPartition) => {
                self.listener().cannot(action, "no broker says who leads them")
            }
            Some(code) => self.listener().cannot(action, code),
            None => self.listener().cannot(action, error),
        }
    }
}

fn list(
    partitions: &[TopicPartition],
    offsets: impl Iterator<Item = Offset>,
) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::new();
    for (TopicPartition { topic, number }, offset) in partitions.iter().zip(offsets) {
        list.add_partition_offset(topic, *number, offset)?;
    }
    Ok(list)
}

fn size(topic: &MetadataTopic) -> Result<i32, RDKafkaErrorCode> {
    topic.error().map_or(Ok(topic.partitions().len() as i32), |error| Err(error.into()))
}

/// Words the outcome of a [`Client::look_up`] that found no partitions.
pub(super) fn unusable(topic: &str, reason: RDKafkaErrorCode) -> String {
    match reason {
        RDKafkaErrorCode::UnknownTopicOrPartition => {
            format!("the topic `{topic}` does not exist; create it, or correct the name")
        }
        other => format!("the topic `{topic}` cannot be used: {other}"),
    }
}
