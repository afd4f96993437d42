//! References to Secrets, ConfigMaps and claims.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A Secret in the job's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretRef {
    /// The Secret's name.
    pub name: String,
}

/// One key of a ConfigMap or Secret in the job's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRef {
    /// The object's name.
    pub name: String,

    /// The key.
    pub key: String,
}

/// Where a parameter's value is kept: exactly one of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ValueFrom {
    /// In a ConfigMap. An edit of it reaches the job like an edit of the spec.
    pub config_map_key_ref: Option<KeyRef>,

    /// In a Secret, which only the job's pods read. Such a parameter may stand in SQL, and in a
    /// connector's `url`, `brokers`, `properties` and `headers`.
    pub secret_key_ref: Option<KeyRef>,
}

/// A folder of the job, filled from exactly one of `configMap`, `secret` and `claim`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Folder {
    /// Where relative paths find it: `etc`, `opt` or a path below them, such as `etc/stations`.
    pub path: String,

    /// The name of a ConfigMap, each key of which becomes a file.
    pub config_map: Option<String>,

    /// The name of a Secret, each key of which becomes a file.
    pub secret: Option<String>,

    /// The name of a PersistentVolumeClaim, which every worker mounts.
    pub claim: Option<String>,

    /// Lets the job write to the claim.
    pub writable: Option<bool>,
}
