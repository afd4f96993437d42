//! Operators that are called by name.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::AnyValue;

/// An operator that is registered by name. It tells the entries of `from` apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    /// `barrier`, `pair`, `gate`, `switch` or `dynamicFilter`.
    pub name: String,

    /// The operator's own settings.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub with: BTreeMap<String, AnyValue>,
}
