//! The source and the sink `kafka`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, SecretRef};

/// Reads the committed messages of Kafka topics.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaSource {
    /// Brokers to start from, each as `host:port`.
    pub brokers: Vec<String>,

    /// The topics. An entry that starts with `^` is a regular expression, which finds new ones too.
    pub topics: Vec<String>,

    /// Where a job without a checkpoint starts: `earliest` (the default), `latest` or a time.
    pub start: Option<String>,

    /// `latest` ends the source at the end that the topics had when the job first started.
    pub until: Option<String>,

    /// What happens if the messages to be read next have expired, or their topic was created anew:
    /// `fail` (the default) stops the job, and `skip` reports the loss and reads on.
    pub on_data_loss: Option<String>,

    /// The consumer group to which progress is committed, for lag monitors. It is never read back.
    /// The default is `millrace-JOB-STEP`.
    pub consumer_group: Option<String>,

    /// Turns TLS on. Its keys are `ca.crt`, `tls.crt` with `tls.key`, and `username` with
    /// `password`.
    pub secret_ref: Option<SecretRef>,

    /// Further librdkafka properties, such as `sasl.mechanism`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, AnyValue>,
}

/// Writes to Kafka, in transactions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaSink {
    /// Brokers to start from, each as `host:port`.
    pub brokers: Vec<String>,

    /// The topic.
    pub topic: Option<String>,

    /// SQL that gives each row's topic, instead of `topic`.
    pub topic_from: Option<String>,

    /// SQL that gives each message's key. Bytes go as they are, a struct as JSON, the rest as text.
    pub key: Option<String>,

    /// Names with the SQL that gives each one's value, or SQL that gives a map of all.
    pub headers: Option<AnyValue>,

    /// SQL that gives each message's timestamp. The default is the moment of sending.
    pub timestamp: Option<String>,

    /// A SQL condition. A row that meets it is written as a tombstone for its `key`.
    pub delete_when: Option<String>,

    /// Turns TLS on, and holds the same keys as for the source.
    pub secret_ref: Option<SecretRef>,

    /// Further librdkafka properties, such as `compression.type`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, AnyValue>,
}
