//! Reusable lists of steps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stands for the steps of a composite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Use {}
