//! Time and windows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Takes each row's time from its content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventTime {
    /// A timestamp column, or SQL that gives a timestamp. A row without one is rejected.
    pub column: String,

    /// How far out of order the rows of one partition may be. The default is `5s`.
    pub lag: Option<String>,

    /// How far past the clock a row may be before it is rejected. The default is `1h`.
    pub max_ahead: Option<String>,

    /// How long a partition may be silent before it stops holding windows open, or `never`.
    /// The default is `30s`.
    pub idle_after: Option<String>,
}

/// A stretch of a stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// The length of back-to-back windows, aligned to the Unix epoch, such as `10s` or `1d`.
    pub tumbling: String,
}
