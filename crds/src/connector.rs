//! Sources and sinks.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, Avro, Count, Csv, EventTime, FileSink, FileSource, Format, Protobuf};
use crate::{HttpSink, KafkaSink, KafkaSource, MqttSink, MqttSource};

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

    /// Further columns, by name, and what fills each. Kafka offers `topic`, `key`, `key.FIELD`,
    /// `headers`, `partition`, `offset`, `timestamp` and `tombstone`; MQTT `topic` and `timestamp`;
    /// files `file`; and all three `payload`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,

    /// How Kafka's keys are written. The default is `json` with `keySchema`, and else `text`.
    pub key_format: Option<Format>,

    /// The fields of Kafka's keys, as a SQL list. `metadata` takes them as `key.FIELD`.
    pub key_schema: Option<String>,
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

    /// Posts to a URL.
    pub http: Option<HttpSink>,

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
