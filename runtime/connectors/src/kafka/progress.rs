//! The topic that holds the markers.

use std::time::{Duration, Instant};

use anyhow::Context as _;
use futures::executor::block_on;
use millrace_dataflow::{Fault, Progress, Result};
use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use super::client::Client;
use super::cluster::Cluster;
use super::cursor::Cursor;
use super::listener::Listener;
use super::log::Marker;
use super::native::Event;
use super::{TIMEOUT, TopicPartition};

/// Shared by all jobs. A marker's key is its writer's transactional id.
pub(super) const TOPIC: &str = "millrace-progress";
/// Markers keep to one partition, so that adding others cannot hide any.
pub(super) const PARTITION: i32 = 0;

/// Why rows may not go to `topic`, if they may not.
pub(super) fn objection(topic: &str) -> Option<String> {
    matches!(topic, TOPIC | "__consumer_offsets" | "__transaction_state")
        .then(|| format!("the topic `{topic}` is for internal use; choose another"))
}

/// Creates the topic if it is missing. One that a broker made by itself would let markers expire.
pub(super) fn ensure_topic(cluster: &Cluster) -> Result<()> {
    const BROKERS_DEFAULT: TopicReplication<'_> = TopicReplication::Fixed(-1);
    let client = Client::new(cluster)?;
    if client.look_up(TOPIC)? == Err(RDKafkaErrorCode::UnknownTopicOrPartition) {
        // The newest segment is never compacted, and recovery reads all of it.
        let topic = NewTopic::new(TOPIC, 1, BROKERS_DEFAULT)
            .set("cleanup.policy", "compact")
            .set("segment.bytes", "16777216");
        let admin: AdminClient<Listener> = cluster.connect(&[])?;
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let action = format!("create the topic `{TOPIC}`, which needs `cleanup.policy=compact`");
        let outcomes = block_on(admin.create_topics([&topic], &options))
            .map_err(|error| client.listener().cannot(&action, error))?;
        if let [Err((_, code))] = outcomes[..]
            && code != RDKafkaErrorCode::TopicAlreadyExists
        {
            return Err(client.listener().cannot(action, code));
        }
    }
    client.partition_count(TOPIC).map(drop)
}

/// The last committed marker of a writer, which must have been fenced.
pub(super) fn last_marker(cluster: &Cluster, writer_id: &str) -> Result<Option<Marker>> {
    let place = [TopicPartition { topic: TOPIC.to_owned(), number: PARTITION }];
    // Committed messages seem to end where another writer's open transaction begins, and our
    // marker may lie beyond. So read to the true end, waiting for such transactions to close.
    let uncommitted = Client::with(cluster, &[("isolation.level", "read_uncommitted")])?;
    let end = uncommitted.bounds(&place, Offset::End)?[0];
    let mut cursor = Cursor::new(uncommitted.bounds(&place, Offset::Beginning)?[0], Some(end));

    let client = Client::new(cluster)?;
    let cannot = |cause: &str| client.listener().cannot(format_args!("read `{TOPIC}`"), cause);
    let mut fetcher = client.fetcher();
    fetcher.start(0, &place[0], cursor.next).map_err(|code| cannot(&code.to_string()))?;

    let (mut last, mut moved) = (None, Instant::now());
    while cursor.progress() != Progress::Finished {
        if moved.elapsed() > TIMEOUT {
            return Err(cannot("it is held up, most likely by another writer's open transaction"));
        }
        for (_, event) in fetcher.fetch(4096, Duration::from_millis(10)).iter() {
            moved = Instant::now();
            match event {
                Event::Message(message) => {
                    if cursor.admit(message.offset()) && message.key() == Some(writer_id.as_bytes())
                    {
                        last = message.value().map(<[u8]>::to_vec);
                    }
                }
                Event::End { offset } => cursor.reach_end(offset),
                Event::Error { text, .. } => return Err(cannot(&String::from_utf8_lossy(text))),
            }
        }
    }
    (last.as_deref().map(serde_json::from_slice).transpose())
        .with_context(|| format!("the message for `{writer_id}` in `{TOPIC}` is not a marker"))
        .map_err(Fault::fatal)
}
