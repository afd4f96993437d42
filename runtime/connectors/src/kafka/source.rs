//! Finds a source's partitions, and where each starts and ends.

use anyhow::{Context as _, anyhow};
use millrace_dataflow::{Context, Fault, Guarantee, Lane, Partition, Reader, Remark, Result};
use millrace_dataflow::{Source, Time};
use parking_lot::Mutex;
use rdkafka::Offset;

use super::TopicPartition;
use super::client::{Client, unusable};
use super::cluster::{Cluster, KafkaAccess};
use super::cursor::{Bookmark, Cursor};
use super::discovery::{Discovery, VACANCY, Vacancy};
use super::group::Group;
use super::loss::{Loss, OnDataLoss};
use super::reader::{Aides, Claim, KafkaReader};
use super::routine::Routine;
use super::settings::check_group;
use super::topics::Topics;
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
    /// What happens if the messages to be read next are gone.
    pub on_data_loss: OnDataLoss,
    /// The group that shows the progress, if not the one named after the job and the step.
    pub consumer_group: Option<String>,
}

/// Reads the committed messages of Kafka topics.
pub struct KafkaSource {
    cluster: Cluster,
    topics: Topics,
    discovery: Discovery,
    /// The clients that have listed the partitions, whose connections readers take over.
    connected: Mutex<Vec<Client>>,
    start: Start,
    until_latest: bool,
    on_data_loss: OnDataLoss,
    consumer_group: Option<String>,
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
        settings.consumer_group.as_deref().map(check_group).transpose()?;
        Ok(Self {
            cluster: Cluster::new(settings.access)?,
            topics: Topics::parse(settings.topics)?,
            discovery: Discovery::default(),
            connected: Mutex::default(),
            start: settings.start,
            until_latest: settings.until_latest,
            on_data_loss: settings.on_data_loss,
            consumer_group: settings.consumer_group,
            shape,
        })
    }

    fn client(&self) -> Result<Client> {
        let connected = self.connected.lock().pop();
        connected.map_or_else(|| Client::new(&self.cluster), Ok)
    }

    /// The saved positions that still hold, completed with what the brokers say now.
    fn bookmarks(
        &self,
        client: &Client,
        context: &Context,
        partitions: &[Partition],
        places: &[TopicPartition],
    ) -> Result<Vec<Bookmark>> {
        let (ids, cluster) = (client.topic_ids(places)?, client.cluster_id()?);
        let (mut saved, mut unplaced) = (Vec::new(), Vec::new());
        for ((partition, place), id) in partitions.iter().zip(places).zip(ids) {
            let id = id.map_err(|why| client.listener().fault(unusable(&place.topic, why)))?;
            let cursor = match saved_bookmark(partition, &cluster, &context.step)? {
                Some(old) if Loss::is_recreation(old.topic_id.as_ref(), id.as_ref()) => {
                    self.on_data_loss.face(Loss::Recreated, place, old.cursor.next, context)?;
                    None
                }
                bookmark => bookmark.map(|bookmark| bookmark.cursor),
            };
            // An edit may have added or removed `until`.
            if cursor.is_none_or(|cursor| self.until_latest && cursor.end.is_none()) {
                unplaced.push(place.clone());
            }
            saved.push((id, cursor));
        }

        // A partition that came after the job had started is new from its beginning.
        let start = if context.has_positions { Start::Earliest } else { self.start };
        let mut spans = spans(client, &unplaced, start)?.into_iter();
        let mut span = || spans.next().expect("one for each that is unplaced");
        let bookmarks = saved.into_iter().map(|(topic_id, saved)| {
            let (next, end) = match saved {
                Some(saved) if !self.until_latest => (saved.next, saved.next),
                Some(saved) => (saved.next, saved.end.unwrap_or_else(|| span().1)),
                None => span(),
            };
            let cursor = Cursor::new(next, self.until_latest.then_some(end));
            Bookmark { cluster: cluster.clone(), topic_id, cursor }
        });
        Ok(bookmarks.collect())
    }

    /// One channel looks for new partitions, and the first always has a reader. A finite read
    /// leaves them out, as it does new messages.
    fn discover(&self, client: &Client, context: &Context) -> Result<Option<Routine>> {
        let start = || self.discovery.start(self.topics.clone(), client.clone(), context.clone());
        (context.channel.index == 0 && !self.until_latest).then(start).transpose()
    }
}

impl Source for KafkaSource {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn is_replayable(&self) -> bool {
        true
    }

    fn partitions(&self) -> Result<Vec<String>> {
        let client = self.client()?;
        let sizes = self.topics.sizes(&client)?;
        if sizes.is_empty() && self.until_latest {
            return Err(client.listener().fault(self.topics.absence()));
        }
        self.connected.lock().push(client);
        self.discovery.note(&sizes);
        let mut names = Vec::new();
        for (topic, &size) in &sizes {
            let name = |number| TopicPartition { topic: topic.clone(), number }.to_string();
            names.extend((0..size).map(name));
        }
        Ok(if names.is_empty() { vec![VACANCY.to_owned()] } else { names })
    }

    fn open(&self, context: &Context, partitions: &[Partition]) -> Result<Box<dyn Reader>> {
        let client = self.client()?;
        if partitions[0].name == VACANCY {
            let cause = client.listener().fault(self.topics.absence());
            context.remark(Remark::Hindered(cause.to_string()));
            let _discovery = self.discover(&client, context)?;
            return Ok(Box::new(Vacancy { context: context.clone(), _discovery }));
        }

        let places = partitions.iter().map(|partition| TopicPartition::parse(&partition.name));
        let places: Vec<_> = places.collect::<Option<_>>().context("not a Kafka partition")?;
        let bookmarks = self.bookmarks(&client, context, partitions, &places)?;
        let claims = partitions.iter().zip(&places).zip(bookmarks).enumerate();
        let claims = Vec::from_iter(claims.map(|(index, ((partition, place), bookmark))| {
            let Partition { name, number, .. } = partition;
            let lane = Lane { name: name.clone(), partition: index, spread: *number };
            Claim { place: place.clone(), lane, bookmark }
        }));

        let usual_group = || format!("millrace-{}-{}", context.identity.job, context.step);
        let group = self.consumer_group.clone().unwrap_or_else(usual_group);
        let asking = Client::new(&self.cluster)?;
        let aides = Aides {
            _discovery: self.discover(&asking, context)?,
            watch: Watch::start(asking, client.clone(), &claims, context.clone())?,
            group: Group::start(self.cluster.clone(), group, places, context.clone())?,
        };
        let (context, shape) = (context.clone(), self.shape.clone());
        let reader = KafkaReader::start(&client, aides, claims, self.on_data_loss, context, shape)?;
        Ok(Box::new(reader))
    }
}

/// For each partition, the offset at `start` and the one at its end.
fn spans(client: &Client, places: &[TopicPartition], start: Start) -> Result<Vec<(i64, i64)>> {
    if places.is_empty() {
        return Ok(Vec::new());
    }
    // Asked first, so that no message falls between a time that is not reached and the end.
    let ends = client.bounds(places, Offset::End)?;
    let starts = match start {
        Start::Earliest => client.offsets(places, Offset::Beginning)?,
        Start::Latest => vec![None; places.len()],
        Start::At(time) => {
            let millis = time.max(0).cast_unsigned().div_ceil(1_000_000).cast_signed();
            client.offsets(places, Offset::Offset(millis))?
        }
    };
    Ok(starts.into_iter().zip(ends).map(|(start, end)| (start.unwrap_or(end), end)).collect())
}

fn saved_bookmark(partition: &Partition, cluster: &str, step: &str) -> Result<Option<Bookmark>> {
    match position::saved::<Bookmark>(partition)? {
        Some(bookmark) if bookmark.cluster != cluster => Err(Fault::fatal(anyhow!(
            "the saved offsets are those of another Kafka cluster; put `brokers` back, or to read \
             this one from `start`, set `checkpoint.reset: {{{step}: LABEL}}`"
        ))),
        bookmark => Ok(bookmark),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fatal;

    #[test]
    fn an_offset_is_used_only_in_the_cluster_that_gave_it() {
        let position = Some(serde_json::json!({"cluster": "old", "topicId": "a", "next": 7}));
        let partition = Partition { name: "topic/0".to_owned(), number: 0, position };
        let saved = |cluster| saved_bookmark(&partition, cluster, "orders");
        assert_eq!(saved("old").unwrap().unwrap().cursor, Cursor::new(7, None));
        assert!(fatal(saved("new")).contains("`checkpoint.reset: {orders: LABEL}`"));
    }
}
