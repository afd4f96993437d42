//! What a topic's configuration says of the messages that it takes.

use futures::executor::block_on;
use millrace_dataflow::Result;
use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};

use super::TIMEOUT;
use super::cluster::Cluster;
use super::listener::Listener;

/// Each is absent if the job may not describe the topic. The broker enforces it all the same.
#[derive(Clone, Copy, Default)]
pub(super) struct Rules {
    /// Of a batch, after compression.
    pub max_bytes: Option<usize>,
    /// How far past the clock a message's timestamp may be.
    pub max_millis_ahead: Option<i64>,
    pub is_compacted: bool,
}

/// Asks a cluster for its topics' rules.
pub(super) struct Rulebook(AdminClient<Listener>);

impl Rulebook {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        cluster.connect(&[]).map(Self)
    }

    pub fn rules(&self, topic: &str) -> Result<Rules> {
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
        let answers =
            block_on(self.0.describe_configs([&ResourceSpecifier::Topic(topic)], &options));
        let answers = answers.map_err(|error| {
            self.0.inner().context().cannot(format_args!("describe the topic `{topic}`"), error)
        })?;
        let get = |name| answers.first()?.as_ref().ok()?.get(name)?.value.as_deref();
        let keeps_timestamps = get("message.timestamp.type") == Some("CreateTime");
        let ahead = get("message.timestamp.after.max.ms").filter(|_| keeps_timestamps);
        Ok(Rules {
            max_bytes: get("max.message.bytes").and_then(|bytes| bytes.parse().ok()),
            max_millis_ahead: ahead.and_then(|millis| millis.parse().ok()),
            is_compacted: get("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
        })
    }
}
