//! What the controller reports about a job.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the job is doing. A job resumes from its store, never from here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StreamJobStatus {
    /// Where the job is in its life.
    pub phase: Phase,

    /// The generation of the spec that this status is about.
    pub observed_generation: Option<i64>,

    /// `Ready` is true once the current generation runs at its full width.
    pub conditions: Vec<Condition>,

    /// The number of workers of the region that `spec.width` scales: `main`, or else the first
    /// that names no width.
    pub width: i32,

    /// Selects those workers, for autoscalers.
    // The API server refuses a null here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// The regions that hold a step.
    pub regions: Vec<RegionStatus>,

    /// The sources and sinks.
    pub connectors: Vec<ConnectorStatus>,

    /// The number of rejected rows that are kept in the store.
    pub dead_letters: i64,

    /// Things worth knowing that do not stop the job, such as channels without work.
    pub notices: Vec<String>,

    /// The savepoints in the store: at most the last 100.
    pub savepoints: Vec<String>,

    /// What has come of the annotation `millrace.dev/savepoint`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_savepoint: Option<SavepointStatus>,

    /// The last value of `checkpoint.restoreFrom` that was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<String>,

    /// The controller's own record of the last pods that worked, which it keeps up after a bad edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good: Option<String>,
}

/// A savepoint that was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SavepointStatus {
    /// Its name.
    pub name: String,

    /// Why it was not taken, if it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Suspended,
    Completed,
    Failed,
}

/// The size of one region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegionStatus {
    /// The region's name.
    pub name: String,

    /// The number of channels that the spec asks for.
    pub width: i32,

    /// The number of workers that have registered with the coordinator.
    pub workers: i32,

    /// The size of its keyed state in the last checkpoint, rounded up.
    pub state_mebibytes: i64,
}

/// What a source or sink promises.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConnectorStatus {
    /// The step's name.
    pub step: String,

    /// How often a row takes effect through a crash, such as `exactly once`.
    pub guarantee: String,
}
