//! Joins.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Combines the rows of two inputs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Join {}
