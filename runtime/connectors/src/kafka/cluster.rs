//! Makes librdkafka's clients.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::anyhow;
use millrace_dataflow::{Fault, Result};
use millrace_formats::{Credentials, Secret};
use rdkafka::ClientConfig;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;

use super::listener::Listener;
use super::{security, settings};
use crate::SettingError;

/// What differs from librdkafka's defaults, unless the user says otherwise.
const DEFAULTS: &[(&str, &str)] = &[
    ("client.id", "millrace"),
    // A full queue would otherwise stop fetching for a whole second.
    ("fetch.queue.backoff.ms", "10"),
    // The end of a partition is reported only once a fetch has waited this long in vain.
    ("fetch.wait.max.ms", "100"),
    // The Java client's choice, so that a key lands where other producers put it.
    ("partitioner", "murmur2_random"),
    ("reconnect.backoff.max.ms", "2000"),
    // A new client waits half of this between its first connection and its second.
    ("reconnect.backoff.ms", "20"),
    ("socket.keepalive.enable", "true"),
    // The open transaction of a job that has died holds up readers for this long.
    ("transaction.timeout.ms", "30000"),
];

const ALIASES: &[(&str, &str)] =
    &[("compression.codec", "compression.type"), ("sasl.mechanisms", "sasl.mechanism")];

/// How to reach a Kafka cluster.
#[derive(Clone)]
pub struct KafkaAccess {
    /// Brokers to start from, each as `host:port`.
    pub brokers: Vec<String>,
    /// Holds the credentials.
    pub secret: Option<Secret>,
    /// Further librdkafka properties.
    pub properties: BTreeMap<String, String>,
}

/// The checked way to a Kafka cluster.
#[derive(Clone)]
pub(super) struct Cluster(Arc<KafkaAccess>);

impl Cluster {
    pub fn new(mut access: KafkaAccess) -> Result<Self, SettingError> {
        settings::check_brokers(&access.brokers)?;
        settings::check_properties(&access.properties)?;
        // librdkafka is given properties in no order, so each must have just one name.
        for (alias, name) in ALIASES {
            if let Some(value) = access.properties.remove(*alias) {
                access.properties.insert((*name).to_owned(), value);
            }
        }
        Ok(Self(Arc::new(access)))
    }

    /// The value that clients get for a property, as librdkafka spells it.
    pub fn property(&self, name: &str) -> Result<String> {
        let config = self.config(&[])?.create_native_config();
        config.and_then(|config| config.get(name)).map_err(|error| self.misconfigured(&error))
    }

    /// Whether the user has set a property.
    pub fn sets(&self, name: &str) -> bool {
        self.0.properties.contains_key(name)
    }

    /// Whether producers compress their batches.
    pub fn compresses(&self) -> bool {
        let codec = self.0.properties.get("compression.type");
        codec.is_some_and(|codec| !codec.eq_ignore_ascii_case("none"))
    }

    /// A client on which the `fixed` properties override all others.
    pub fn connect<C>(&self, fixed: &[(&str, &str)]) -> Result<C>
    where
        C: FromClientConfigAndContext<Listener>,
    {
        let listener = Listener::new(self.0.brokers.join(","));
        self.config(fixed)?
            .create_with_context(listener)
            .map_err(|error| self.misconfigured(&error))
    }

    fn config(&self, fixed: &[(&str, &str)]) -> Result<ClientConfig> {
        let KafkaAccess { brokers, secret, properties } = &*self.0;
        let (credentials, brokers) = (Credentials::read(secret.as_ref())?, brokers.join(","));
        if credentials.token.is_some() {
            return Err(anyhow!("Kafka takes no `token`; give the Secret a `username`").into());
        }
        let usual = DEFAULTS.iter().copied().chain(security::properties(&credentials));
        let chosen = properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let all = usual.chain(chosen).chain(fixed.iter().copied());
        let all = all.chain([("bootstrap.servers", &*brokers)]);
        Ok(all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    fn misconfigured(&self, error: &KafkaError) -> Fault {
        let cause = match error {
            // The error's own words would add the property's value.
            KafkaError::ClientConfig(_, cause, ..) | KafkaError::ClientCreation(cause) => {
                cause.clone()
            }
            other => other.to_string(),
        };
        match self.0.secret {
            // A Secret may be mended while the job runs.
            Some(_) => anyhow!("Kafka's Secret or `properties` do not work: {cause}").into(),
            None => Fault::fatal(anyhow!("Kafka's `properties` do not work: {cause}")),
        }
    }
}
