//! Finds a source's partitions, and where each starts and ends.

use anyhow::{Context as _, anyhow};
use millrace_dataflow::{Context, Fault, Guarantee, Lane, Partition, Reader, Result, Source, Time};
use parking_lot::Mutex;
use rdkafka::Offset;

use super::TopicPartition;
use super::client::Client;
use super::cluster::{Cluster, KafkaAccess};
use super::cursor::{Bookmark, Cursor};
use super::reader::{Claim, KafkaReader};
use super::topics::{Sizes, Topics};
use super::watch::Watch;
use crate::{Metadata, RowShape, SettingError, position};

/// Where a partition without a saved position starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At the oldest message that is kept.
    Earliest,
    /// After the last committed message.
    Latest,
    /// At the first message with this timestamp or a later one.
    At(Time),
}

/// The settings of a [`KafkaSource`].
#[derive(Clone)]
pub struct KafkaSourceSettings {
    /// The cluster.
    pub access: KafkaAccess,
    /// Names of topics, and patterns, which start with `^`.
    pub topics: Vec<String>,
    /// Where reading starts.
    pub start: Start,
    /// Whether reading ends where the topics ended when it first started.
    pub until_latest: bool,
}

/// Reads the committed messages of Kafka topics.
pub struct KafkaSource {
    cluster: Cluster,
    topics: Topics,
    /// What the engine was last told, so that a partition added just afterwards is noticed too.
    listed: Mutex<Sizes>,
    start: Start,
    until_latest: bool,
    shape: RowShape,
}

impl KafkaSource {
    /// The metadata that it offers, with the key in all its forms.
    pub const METADATA: &[Metadata] = &[
        Metadata::Topic,
        Metadata::Key,
        Metadata::Headers,
        Metadata::Partition,
        Metadata::Offset,
        Metadata::Timestamp,
        Metadata::Payload,
        Metadata::Tombstone,
    ];

    /// Checks the settings.
    pub fn new(settings: KafkaSourceSettings, shape: RowShape) -> Result<Self, SettingError> {
        let KafkaSourceSettings { access, topics, start, until_latest } = settings;
        let (cluster, topics) = (Cluster::new(access)?, Topics::parse(topics)?);
        Ok(Self { cluster, topics, listed: Mutex::default(), start, until_latest, shape })
    }

    /// Completes the saved positions with what the brokers say now.
    fn cursors(
        &self,
        client: &Client,
        places: &[TopicPartition],
        saved: &[Option<Cursor>],
        has_positions: bool,
    ) -> Result<Vec<Cursor>> {
        // Asked first, so that no message falls between a time that is not reached and the end.
        let ends = client.bounds(places, Offset::End)?;
        let beginnings = client.bounds(places, Offset::Beginning)?;
        let starts = match self.start {
            Start::Earliest => beginnings.iter().copied().map(Some).collect(),
            Start::Latest => vec![None; places.len()],
            Start::At(time) => {
                let millis = time.max(0).cast_unsigned().div_ceil(1_000_000).cast_signed();
                client.offsets(places, Offset::Offset(millis))?
            }
        };

        let cursors = saved.iter().enumerate().map(|(index, saved)| {
            let next = match saved {
                Some(saved) => saved.next,
                // It was added after the job had started, so all of it is new.
                None if has_positions => beginnings[index],
                None => starts[index].unwrap_or(ends[index]),
            };
            let end = saved.and_then(|saved| saved.end).unwrap_or(ends[index]);
            Cursor::new(next, self.until_latest.then_some(end))
        });
        Ok(cursors.collect())
    }
}

impl Source for KafkaSource {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn partitions(&self) -> Result<Vec<String>> {
        let sizes = self.topics.sizes(&Client::new(&self.cluster)?)?;
        let mut names = Vec::new();
        for (topic, &size) in &sizes {
            let name = |number| TopicPartition { topic: topic.clone(), number }.to_string();
            names.extend((0..size).map(name));
        }
        *self.listed.lock() = sizes;
        Ok(names)
    }

    fn open(&self, context: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        let places = partitions.iter().map(|partition| TopicPartition::parse(&partition.name));
        let places: Vec<_> = places.collect::<Option<_>>().context("not a Kafka partition")?;
        let client = Client::new(&self.cluster)?;
        let cluster = client.cluster_id()?;
        let saved = partitions.iter().map(|partition| saved_cursor(partition, &cluster));
        let saved: Vec<_> = saved.collect::<Result<_>>()?;
        // A finite read leaves out partitions that are added, as it does messages.
        let expected =
            (!self.until_latest).then(|| (self.topics.clone(), self.listed.lock().clone()));
        let cursors = self.cursors(&client, &places, &saved, context.has_positions)?;
        let watch = Watch::start(client.clone(), places.clone(), expected)?;

        let claims = partitions.iter().zip(places).zip(cursors).enumerate();
        let claims = claims.map(|(index, ((Partition { name, number, .. }, place), cursor))| {
            let lane = Lane { name: name.clone(), partition: index, spread: *number };
            Claim { cluster: cluster.clone(), place, lane, cursor }
        });
        Ok(Box::new(KafkaReader::start(client, watch, claims.collect(), self.shape.clone())?))
    }
}

fn saved_cursor(partition: &Partition, cluster: &str) -> Result<Option<Cursor>> {
    match position::saved::<Bookmark>(partition)? {
        Some(bookmark) if bookmark.cluster != cluster => Err(Fault::fatal(anyhow!(
            "the saved offsets are those of another Kafka cluster; put `brokers` back, or rename \
             the step to read this one from its `start`"
        ))),
        bookmark => Ok(bookmark.map(|bookmark| bookmark.cursor)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_is_used_only_in_the_cluster_that_gave_it() {
        let position = Some(serde_json::json!({"cluster": "old", "next": 7}));
        let partition = Partition { name: "topic/0".to_owned(), number: 0, position };
        assert_eq!(saved_cursor(&partition, "old").unwrap(), Some(Cursor::new(7, None)));
        assert!(matches!(saved_cursor(&partition, "new"), Err(Fault::Fatal(_))));
    }
}
