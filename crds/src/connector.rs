//! Sources and sinks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, Avro, Count, Csv, EventTime, FileSink, FileSource, Format, Protobuf};

/// Reads rows through exactly one connector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Source {
    /// The rows themselves: objects, or scalars as the column `value`.
    pub values: Option<Vec<AnyValue>>,

    /// Makes rows from a counter.
    pub generate: Option<Generate>,

    /// Reads files.
    pub file: Option<FileSource>,

    /// Reads Kafka topics.
    pub kafka: Option<KafkaSource>,

    /// Subscribes to MQTT topics.
    pub mqtt: Option<MqttSource>,

    /// How records are written. The default is `json`; files go by their extension.
    pub format: Option<Format>,

    /// The settings of the format `csv`.
    pub csv: Option<Csv>,

    /// The settings of the format `avro`.
    pub avro: Option<Avro>,

    /// The settings of the format `protobuf`.
    pub protobuf: Option<Protobuf>,

    /// The columns, as a SQL list such as `id string, tags array<string>`.
    pub schema: Option<String>,

    /// Takes each row's time from its content instead of its arrival.
    pub event_time: Option<EventTime>,

    /// Further columns, by name, and what fills each.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, Metadata>,
}

/// Writes rows through exactly one connector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sink {
    /// Writes to standard output.
    pub print: Option<NoSettings>,

    /// Counts rows and drops them.
    pub discard: Option<NoSettings>,

    /// Writes part files.
    pub file: Option<FileSink>,

    /// Writes to Kafka, in transactions.
    pub kafka: Option<KafkaSink>,

    /// Publishes to MQTT.
    pub mqtt: Option<MqttSink>,

    /// How records are written. The default is `json`.
    pub format: Option<Format>,

    /// The settings of the format `csv`.
    pub csv: Option<Csv>,

    /// The settings of the format `avro`.
    pub avro: Option<Avro>,

    /// The settings of the format `protobuf`.
    pub protobuf: Option<Protobuf>,

    /// A SQL expression that is written instead of the whole row.
    pub value: Option<String>,
}

/// Has no settings: write `{}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// Kafka offers `topic`, `key`, `partition`, `offset` and `timestamp`; MQTT `topic` and
/// `timestamp`; files `file`; and all three `payload`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum Metadata {
    Topic,
    Key,
    Partition,
    Offset,
    Timestamp,
    Payload,
    File,
}

/// Makes rows from the counter `seq` = 0, 1, 2 and so on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    /// The number of rows. Without it there is no end.
    pub count: Option<Count>,

    /// The time between rows. Without it they come as fast as they are taken.
    pub every: Option<String>,

    /// The columns, as a SQL list over `seq`. The default is `seq` alone.
    pub select: Option<String>,
}

/// Reads the committed messages of Kafka topics.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaSource {
    /// Brokers to start from, each as `host:port`.
    pub brokers: Vec<String>,

    /// The topics.
    pub topics: Vec<String>,

    /// Where a job without a checkpoint starts: `earliest` (the default), `latest` or a time.
    pub start: Option<String>,

    /// `latest` ends the source at the end that the topics had when the job first started.
    pub until: Option<String>,

    /// Further librdkafka properties.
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

    /// SQL that gives each message's key, which is written as text unless it is binary.
    pub key: Option<String>,

    /// Further librdkafka properties.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, AnyValue>,
}

/// Subscribes to MQTT topics. Messages are acknowledged once they are on the checkpoint volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MqttSource {
    /// The broker, as `mqtt://host:port`.
    pub url: String,

    /// Topic filters, which may hold `+` and `#`.
    pub topics: Vec<String>,

    /// The quality of service: 0, 1 (the default) or 2.
    pub qos: Option<Count>,
}

/// Publishes to MQTT.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MqttSink {
    /// The broker, as `mqtt://host:port`.
    pub url: String,

    /// The topic.
    pub topic: Option<String>,

    /// SQL that gives each row's topic, instead of `topic`.
    pub topic_from: Option<String>,

    /// The quality of service: 0, 1 (the default) or 2.
    pub qos: Option<Count>,

    /// Whether the broker keeps each topic's last message for later subscribers.
    pub retain: Option<bool>,
}
