//! Joins.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Window;

/// Combines the rows of the two inputs in `from`, of which the first is the left side. Exactly one
/// of `window`, `within`, `last` and `table` says which rows meet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Join {
    /// A SQL condition such as `orders.customer = customers.id`. Its equalities between the sides
    /// are the key. Without it, all rows match.
    #[serde(rename = "match")]
    pub condition: Option<String>,

    /// Which rows are given even if they match nothing.
    pub kind: Option<JoinKind>,

    /// The columns to give, as a SQL list such as `orders.*, customers.name`. The default is all
    /// columns of both sides.
    pub select: Option<String>,

    /// Joins the rows of the same window, which tumbles or slides by a span.
    pub window: Option<Window>,

    /// Joins rows whose times are at most this span apart, or any two with `forever`.
    pub within: Option<String>,

    /// Joins each left row with the right side's last rows for its key: `3 rows`, or a span.
    pub last: Option<String>,

    /// Joins each left row with the right side's current row for its key.
    pub table: Option<Table>,
}

/// `inner`, the default, gives only pairs. `left`, `right` and `full` also give the rows of that
/// side, or of both, that match nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum JoinKind {
    #[default]
    Inner,
    Left,
    Right,
    Full,
}

/// The right side of a join as a table, in which each row replaces the last of its key. Left rows
/// wait until it has been loaded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Table {
    /// A SQL condition on a right row that makes it delete its key, as a tombstone does.
    pub delete_when: Option<String>,
}
