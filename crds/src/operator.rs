//! Operators that are called by name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An operator that is registered by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Operator {}
