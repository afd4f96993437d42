//! Formats and their settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `text` is the one column `line`, and `raw` the one column `payload`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum Format {
    Json,
    Csv,
    Text,
    Raw,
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
pub struct Avro {}

/// The settings of the format `protobuf`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Protobuf {}
