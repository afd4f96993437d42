//! Asks a cluster about its topics and offsets.

use std::fmt::Display;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use millrace_dataflow::{Fault, Result};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::{Metadata, MetadataTopic};
use rdkafka::{Offset, TopicPartitionList};

use super::cluster::Cluster;
use super::listener::Listener;
use super::native::Fetcher;
use super::topics::Sizes;
use super::{TIMEOUT, TopicPartition};

/// How long a topic that has just been created may take to be known to all brokers.
const CREATION_TIME: Duration = Duration::from_secs(3);
const CREATION_POLL: Duration = Duration::from_millis(50);
/// How soon it is first checked whether an answer is missing because the credentials are wrong.
const FIRST_PATIENCE: Duration = Duration::from_millis(500);

/// A consumer that is in no group, so it stores nothing in the cluster.
#[derive(Clone)]
pub(super) struct Client(Arc<BaseConsumer<Listener>>);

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
        Ok(Self(Arc::new(cluster.connect(&[&usual, properties].concat())?)))
    }

    pub fn listener(&self) -> &Listener {
        self.0.context()
    }

    pub fn cluster_id(&self) -> Result<String> {
        let id = self.0.client().fetch_cluster_id(TIMEOUT);
        id.ok_or_else(|| self.listener().cannot("learn the cluster's id", "no answer"))
    }

    /// Reads nothing until it is given partitions.
    pub fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.0.clone())
    }

    /// Listens for up to `patience`, and tells whether the client reported trouble.
    pub fn hears_trouble(&self, patience: Duration) -> bool {
        self.0.poll(patience).is_some()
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
            match self.0.fetch_metadata(topic, patience) {
                Ok(metadata) => return Ok(metadata),
                Err(error) => {
                    let fault = self.cannot(action, &error);
                    patience *= 2;
                    if self.listener().is_locked_out() || patience > TIMEOUT {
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

    /// The offset of each partition at `Beginning`, at `End`, or at the `Offset` of a time in
    /// milliseconds. There is none for a time after a partition's last message.
    pub fn offsets(&self, partitions: &[TopicPartition], at: Offset) -> Result<Vec<Option<i64>>> {
        let ask = || {
            let mut query = TopicPartitionList::new();
            for TopicPartition { topic, number } in partitions {
                query.add_partition_offset(topic, *number, at)?;
            }
            let answer = self.0.offsets_for_times(query, TIMEOUT)?;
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
            Some(code) => self.listener().cannot(action, code),
            None => self.listener().cannot(action, error),
        }
    }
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
