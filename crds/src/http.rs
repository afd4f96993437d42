//! The sink `http`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, Count, SecretRef};

/// Posts rows to a URL, once their checkpoint is durable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HttpSink {
    /// Where to post, with `http` or `https`.
    pub url: String,

    /// Headers for every request, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, AnyValue>,

    /// The most rows in one request, in which JSON is then an array. By default each goes alone.
    pub batch_size: Option<Count>,

    /// Whether JSON goes as one line for each row, instead of an array.
    pub json_lines: Option<bool>,

    /// Its keys are `token` or `username` with `password`, `ca.crt`, and `tls.crt` with `tls.key`.
    pub secret_ref: Option<SecretRef>,
}
