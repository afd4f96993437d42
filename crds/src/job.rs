//! The job as a whole: its size, place, parameters and checkpoints.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{ResourceRequirements, Toleration};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AnyValue, Checkpoint, Composite, Count, Folder, OnError, Step, StreamJobStatus, ValueFrom,
};

/// The `apiVersion` of a job.
pub const API_VERSION: &str = "millrace.dev/v1alpha1";

/// The `kind` of a job.
pub const KIND: &str = "StreamJob";

/// The region of sources that name none.
pub const MAIN_REGION: &str = "main";

/// What the job does, and how it is to be run.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "millrace.dev",
    version = "v1alpha1",
    kind = "StreamJob",
    doc = "A stream-processing job: a graph of steps from sources to sinks.",
    namespaced,
    shortname = "sj",
    status = "StreamJobStatus",
    derive = "PartialEq",
    scale(
        spec_replicas_path = ".spec.width",
        status_replicas_path = ".status.width",
        label_selector_path = ".status.selector"
    ),
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Width", "type": "integer", "jsonPath": ".spec.width"}"#,
    printcolumn = r#"{"name": "Dead letters", "type": "integer", "jsonPath": ".status.deadLetters"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StreamJobSpec {
    /// The number of channels, and so pods, of the region `main` and of each region that names
    /// no width. `kubectl scale` edits it.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 1024))]
    pub width: i32,

    /// Where the job's pods may run.
    pub placement: Option<Placement>,

    /// The requests and limits of each worker.
    pub resources: Option<ResourceRequirements>,

    /// A partial pod template, merged over that of every pod of the job. Millrace's own container
    /// is called `millrace`.
    pub pod_template: Option<AnyValue>,

    /// The image of the job's pods. The default is the controller's own.
    pub image: Option<String>,

    /// Groups of steps that share pods, by name. What a region leaves unset follows the job.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub regions: BTreeMap<String, Region>,

    /// Named values: `$NAME` in SQL, and `$(NAME)` in connector settings, widths and spans.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, Parameter>,

    /// ConfigMaps, Secrets and claims, as folders that relative paths find. `millrace run` finds
    /// them beside the job file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Folder>,

    /// Lists of steps that the operation `use` stands for, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub composites: BTreeMap<String, Composite>,

    /// How often state is saved, and where. Checkpoints are always on.
    pub checkpoint: Option<Checkpoint>,

    /// With `exactlyOnce`, the default, output waits for a checkpoint. With `atLeastOnce`, messages
    /// go out at once, and may be repeated after a crash.
    pub delivery: Option<Delivery>,

    /// Takes a last checkpoint and stops all pods. Open windows stay open.
    pub suspend: Option<bool>,

    /// What becomes of a row that cannot be processed, in steps that do not say.
    pub on_error: Option<OnError>,

    /// The graph. Each step reads the one above it, unless it has `from`.
    pub steps: Vec<Step>,
}

fn one() -> i32 {
    1
}

/// Whether output waits for a checkpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum Delivery {
    #[default]
    ExactlyOnce,
    AtLeastOnce,
}

/// The nodes that pods may run on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Placement {
    /// Tags that a node must all carry. The tag `ssd` is the node label
    /// `tag.millrace.dev/ssd=true`; a tag `key=value` is that node label.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,

    /// The node taints that the pods put up with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
}

/// Steps that share pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Region {
    /// The number of channels, and so pods: a number, or `$(NAME)`.
    pub width: Option<Count>,

    /// Where the region's pods may run.
    pub placement: Option<Placement>,

    /// The requests and limits of each of the region's workers.
    pub resources: Option<ResourceRequirements>,

    /// Passes each row from step to step on one thread, and commits output at once instead of at
    /// the next checkpoint interval. A shuffle inside the region is refused.
    pub low_latency: Option<bool>,
}

/// A named value. One without `value`, `valueFrom` or `default` refuses the job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Parameter {
    /// A SQL type, such as `string`, `bigint`, `double` or `timestamp`. The default is the type
    /// of the value as it is written.
    #[serde(rename = "type")]
    pub data_type: Option<String>,

    /// Stands in when there is neither `value` nor `valueFrom`.
    pub default: Option<AnyValue>,

    /// The value. `millrace run --set NAME=VALUE` sets it.
    pub value: Option<AnyValue>,

    /// Takes the value from a ConfigMap or a Secret.
    pub value_from: Option<ValueFrom>,
}
