//! Makes librdkafka's clients, and words their failures.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use anyhow::anyhow;
use millrace_dataflow::{Fault, Result};
use parking_lot::Mutex;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::settings;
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
    ("socket.keepalive.enable", "true"),
    // The open transaction of a job that has died holds up readers for this long.
    ("transaction.timeout.ms", "30000"),
];

/// Shorter values are parts of too many words to be told from them.
const SHORTEST_HIDDEN_VALUE: usize = 4;

/// The checked way to a Kafka cluster.
#[derive(Clone)]
pub(super) struct Cluster {
    brokers: Arc<str>,
    properties: Arc<BTreeMap<String, String>>,
}

impl Cluster {
    pub fn new(
        brokers: &[String],
        properties: BTreeMap<String, String>,
    ) -> Result<Self, SettingError> {
        settings::check_brokers(brokers)?;
        settings::check_properties(&properties)?;
        Ok(Self { brokers: brokers.join(",").into(), properties: Arc::new(properties) })
    }

    /// The value that clients get for a property, as librdkafka spells it.
    pub fn property(&self, name: &str) -> Result<String> {
        let config = self.config(&[]).create_native_config();
        config.and_then(|config| config.get(name)).map_err(|error| self.misconfigured(&error))
    }

    /// Whether the user has set a property.
    pub fn sets(&self, name: &str) -> bool {
        self.properties.contains_key(name)
    }

    /// A client on which the `fixed` properties override all others.
    pub fn connect<C>(&self, fixed: &[(&str, &str)]) -> Result<C>
    where
        C: FromClientConfigAndContext<Listener>,
    {
        let listener = Listener {
            cluster: self.clone(),
            complaint: Mutex::default(),
            undelivered: Mutex::default(),
        };
        self.config(fixed).create_with_context(listener).map_err(|error| self.misconfigured(&error))
    }

    fn config(&self, fixed: &[(&str, &str)]) -> ClientConfig {
        let chosen = self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let all = DEFAULTS.iter().copied().chain(chosen).chain(fixed.iter().copied());
        all.chain([("bootstrap.servers", &*self.brokers)])
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect()
    }

    fn misconfigured(&self, error: &KafkaError) -> Fault {
        Fault::fatal(anyhow!("Kafka's `properties` do not work: {}", self.redact(error)))
    }

    /// librdkafka's words, without the values of the user's properties.
    fn redact(&self, words: impl Display) -> String {
        let values = self.properties.values().filter(|value| value.len() >= SHORTEST_HIDDEN_VALUE);
        values.fold(words.to_string(), |text, value| text.replace(value, "***"))
    }
}

/// Hears what a client reports while it is polled. A call that fails mostly says just that it
/// timed out, and the cause comes this way.
pub(super) struct Listener {
    cluster: Cluster,
    complaint: Mutex<Option<String>>,
    undelivered: Mutex<Option<(String, RDKafkaErrorCode)>>,
}

impl Listener {
    /// A transient fault that names the brokers.
    pub fn fault(&self, problem: impl Display) -> Fault {
        anyhow!("Kafka at {}: {problem}", self.cluster.brokers).into()
    }

    /// The fault for a call that failed, with the last complaint as its likely cause.
    pub fn cannot(&self, action: impl Display, error: impl Display) -> Fault {
        let mut cause = error.to_string();
        if let Some(complaint) = self.complaint.lock().as_ref().filter(|c| !cause.contains(*c)) {
            cause = format!("{cause}; last heard: {complaint}");
        }
        self.fault(format_args!("cannot {action}: {}", self.cluster.redact(cause)))
    }

    /// Drops a complaint that has proved harmless.
    pub fn forget_complaint(&self) {
        *self.complaint.lock() = None;
    }

    /// The topic and error of the first message that could not be delivered.
    pub fn undelivered(&self) -> Option<(String, RDKafkaErrorCode)> {
        self.undelivered.lock().clone()
    }
}

impl ClientContext for Listener {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, "{}", self.cluster.redact(message));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("{}", self.cluster.redact(reason));
        // That all brokers are down only sums up the complaints that say why.
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.complaint.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for Listener {}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        // Messages are purged after some other failure, which is the one to report.
        if let Err((KafkaError::MessageProduction(code), message)) = result
            && !matches!(code, RDKafkaErrorCode::PurgeQueue | RDKafkaErrorCode::PurgeInflight)
        {
            self.undelivered.lock().get_or_insert_with(|| (message.topic().to_owned(), *code));
        }
    }
}
