//! The settings of single operations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Count, Window};

/// Sends each row to the output of the first case that it matches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// The cases, in the order in which they are tried.
    pub cases: Vec<Case>,

    /// Names the output of the rows that match no case. Without it they are dropped.
    pub otherwise: Option<String>,
}

impl Split {
    /// The names of its outputs.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.cases.iter().map(|case| &*case.name).chain(self.otherwise.as_deref())
    }
}

/// One output of a split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// Names the output.
    pub name: String,

    /// A SQL condition.
    pub when: String,
}

/// Keeps the first row of each key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Dedupe {
    /// The key, as a SQL list. The default is the whole row.
    pub by: Option<String>,

    /// For how long after a kept row its repeats are dropped: a span, or `forever`.
    pub within: String,
}

/// Inserts a window marker at each row that matches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Punctuate {
    /// A SQL condition.
    pub when: String,

    /// Where the marker goes.
    pub position: Option<MarkerPosition>,
}

/// `before` the row, which is the default, `after` it, or to `replace` it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum MarkerPosition {
    #[default]
    Before,
    After,
    Replace,
}

/// Gives one row for each key and window: the `by` columns, the computed ones, and for windows of
/// time `window_start` and `window_end`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Aggregate {
    /// Which rows are summed up together. Without it, each row gives the result so far.
    pub window: Option<Window>,

    /// The key, as a SQL list. Without it, all rows have one key.
    pub by: Option<String>,

    /// A SQL list of aggregates, such as `avg(celsius) as mean, count(*) as readings`.
    pub compute: String,
}

/// Gives the rows of each key and window in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Sort {
    /// Which rows are sorted together.
    pub window: Window,

    /// The key, as a SQL list. Without it, all rows have one key.
    pub by: Option<String>,

    /// What to sort by, as after `order by` in SQL: `price desc, name`.
    pub order: String,

    /// Gives only so many first rows of each key and window.
    pub limit: Option<Count>,

    /// Whether rows that equal the last within `limit` are given too. Equal rows then share a rank.
    pub ties: Option<bool>,

    /// Names a column to add, with each row's place from 1.
    pub rank: Option<String>,
}
