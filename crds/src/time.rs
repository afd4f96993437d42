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

    /// What time does while all partitions are idle.
    pub when_idle: Option<WhenIdle>,
}

/// With `hold`, the default, time stops at the highest seen. With `advance` it goes on with the
/// clock, so that windows close even if no row comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum WhenIdle {
    #[default]
    Hold,
    Advance,
}

/// Stretches of a stream: `tumbling`, `sliding` or `session`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Window {
    /// Back-to-back windows: a span such as `10s`, `200 rows`, `delta(km, 100)` or `punctuation`.
    pub tumbling: Option<String>,

    /// Windows that overlap: a span such as `1m`, `5 rows` or `delta(km, 100)`.
    pub sliding: Option<String>,

    /// How often a sliding window gives a result: a span, or a number of rows. The default is
    /// `1 row`.
    pub every: Option<String>,

    /// The silence that ends a key's session, such as `30s`.
    pub session: Option<String>,

    /// Aligns windows of time to a zone, such as `Europe/Oslo`, instead of UTC.
    pub time_zone: Option<String>,

    /// Also gives early results this often, for the keys that have changed. The column `final` is
    /// true on the last.
    pub emit_every: Option<String>,

    /// Whether a sliding window gives no result until it has been full.
    pub wait_until_full: Option<bool>,

    /// Forgets a key that has had no row for so long.
    pub key_timeout: Option<String>,
}
