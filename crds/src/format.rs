//! Formats and their settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, SecretRef};

/// `text` is the one column `line`, and `raw` the one column `payload`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum Format {
    Json,
    Csv,
    Text,
    Raw,
    Avro,
    Protobuf,
    Parquet,
}

/// The settings of the format `csv`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Csv {
    /// The character between cells. By default a file's header settles it, or it is a comma.
    pub delimiter: Option<String>,

    /// Whether files have a header, as they do by default. Without one, cells go by position.
    pub header: Option<bool>,

    /// Spellings of null besides the empty cell, such as `NA`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
}

/// The settings of the format `avro`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Avro {
    /// An Avro schema, as JSON text or as YAML. A source's columns follow from it, and a sink
    /// without one derives it from its columns.
    pub schema: Option<AnyValue>,

    /// Where the schemas of messages are kept.
    pub registry: Option<Registry>,
}

/// The settings of the format `protobuf`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Protobuf {
    /// The text of a `.proto` file. A source's columns follow from it.
    pub schema: Option<String>,

    /// The message in `schema` that rows stand for. By default it is the first.
    pub message: Option<String>,

    /// The text of each file that `schema` imports, by its name. `google/protobuf` is built in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub imports: BTreeMap<String, String>,

    /// Where the schemas of messages are kept.
    pub registry: Option<Registry>,
}

/// A Confluent-compatible schema registry. Each message starts with the id of its schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Registry {
    /// Its address, such as `http://registry:8081`.
    pub url: String,

    /// The subject under which a sink registers its schema. By default it is `TOPIC-value`.
    pub subject: Option<String>,

    /// A Secret with `username` and `password` or `token`, and with `ca.crt`, `tls.crt` and
    /// `tls.key` as needed.
    pub secret_ref: Option<SecretRef>,
}
