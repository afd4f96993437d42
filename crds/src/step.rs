//! The steps of a job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AnyValue, Sink, Source, Use, Window};

/// One node of the graph, with exactly one operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    /// Names the step. Its state is filed under this name.
    pub name: String,

    /// The inputs: step names, `STEP.CASE` of a split, or `STEP.rejected`. Several are a union. The
    /// default is the step above.
    pub from: Option<Vec<String>>,

    /// The region that runs the step. The default is that of its first input, or `main`.
    pub region: Option<String>,

    /// How rows enter the step's channels. By default the rows of one partition, file or MQTT
    /// topic stay together and in order.
    pub routing: Option<Routing>,

    /// The SQL expressions that `routing: key` partitions by.
    pub routing_key: Option<String>,

    /// What becomes of a row that this step cannot process.
    pub on_error: Option<OnError>,

    /// Reads rows from outside.
    pub source: Option<Source>,

    /// Keeps the rows for which this SQL condition is true.
    pub filter: Option<String>,

    /// Computes each row's columns from a SQL list, such as `*, price * 0.908 as euros`.
    pub select: Option<String>,

    /// Gives one row for each element of a SQL array, such as `string_to_array(line, ' ') as word`.
    /// The other columns are kept.
    pub unnest: Option<String>,

    /// Sends each row to one of several outputs, which other steps read as `STEP.CASE`.
    pub split: Option<Split>,

    /// Keeps this share of the rows, from 0 to 1.
    pub sample: Option<AnyValue>,

    /// Sums up the rows of each key and window.
    pub aggregate: Option<Aggregate>,

    /// Stands for the steps of a composite.
    #[serde(rename = "use")]
    pub uses: Option<Use>,

    /// Writes rows to outside.
    pub sink: Option<Sink>,
}

/// `roundRobin` deals rows out one by one, `hash` goes by the whole row, `key` by `routingKey`,
/// and `broadcast` copies each row to every channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum Routing {
    RoundRobin,
    Hash,
    Key,
    Broadcast,
}

/// With `reject`, the row goes to `STEP.rejected`, or becomes a dead letter if nothing reads
/// that. `fail` stops the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum OnError {
    #[default]
    Reject,
    Fail,
}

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

/// Gives one row for each key and window: the `by` columns, the computed ones, `window_start`
/// and `window_end`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    /// Which rows are summed up together.
    pub window: Window,

    /// The key, as a SQL list. Without it, all rows have one key.
    pub by: Option<String>,

    /// A SQL list of aggregates, such as `avg(celsius) as mean, count(*) as readings`.
    pub compute: String,
}
