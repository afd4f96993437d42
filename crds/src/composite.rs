//! Reusable lists of steps.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, KeyRef, Step};

/// Steps that `use` puts into a job: either written here, or under `configMapKeyRef`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Composite {
    /// A key of a ConfigMap that holds the other fields, as YAML. An edit of it reaches the job
    /// like an edit of the spec.
    pub config_map_key_ref: Option<KeyRef>,

    /// The values that each use gives under `with`. They hide the job's parameters of those names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, CompositeParameter>,

    /// What the steps call the inputs of a use, in the order of its `from`. The default is
    /// `[input]`, or none if the first step is a source.
    pub inputs: Option<Vec<String>>,

    /// Steps that can be read from outside as `USE.STEP`. The last step is read as `USE`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,

    /// Steps as under `spec.steps`. The first reads the inputs, unless it has `from`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    // A second copy of their schema would double the size of the CRD.
    #[schemars(with = "Vec<AnyValue>")]
    pub steps: Vec<Step>,
}

/// A value that each use of a composite gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompositeParameter {
    /// A SQL type. The default is the type of `default`, or else of the value that is given.
    #[serde(rename = "type")]
    pub data_type: Option<String>,

    /// Stands in when a use gives no value.
    pub default: Option<AnyValue>,
}

/// Stands for the steps of a composite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Use {
    /// One of the job's `composites`.
    pub composite: String,

    /// The values of its parameters. `$(NAME)` passes one of the user's own on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub with: BTreeMap<String, AnyValue>,
}
