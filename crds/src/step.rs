//! The steps of a job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Aggregate, AnyValue, Count, Dedupe, Join, Operator, Punctuate, Sink, Sort, Source};
use crate::{Split, Use};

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

    /// Puts a queue before the step.
    pub queue: Option<Queue>,

    /// What becomes of a row that this step cannot process.
    pub on_error: Option<OnError>,

    /// Reads rows from outside.
    pub source: Option<Source>,

    /// Keeps the rows for which this SQL condition is true.
    pub filter: Option<String>,

    /// Computes each row's columns from a SQL list, such as `*, price * 0.908 as euros`. A call
    /// with `over (partition by ...)` sees the earlier rows of its key.
    pub select: Option<String>,

    /// Gives one row for each element of a SQL array, such as `string_to_array(line, ' ') as word`.
    /// The other columns are kept.
    pub unnest: Option<String>,

    /// Sends each row to one of several outputs, which other steps read as `STEP.CASE`.
    pub split: Option<Split>,

    /// Keeps this share of the rows, from 0 to 1.
    pub sample: Option<AnyValue>,

    /// Lets at most so many rows pass, such as `100/s`, and slows the sources to match.
    pub throttle: Option<String>,

    /// Holds each row back for a span on the wall clock, such as `5s`.
    pub delay: Option<String>,

    /// Keeps the first row of each key, and drops its repeats.
    pub dedupe: Option<Dedupe>,

    /// Inserts window markers, which end the windows of `tumbling: punctuation`.
    pub punctuate: Option<Punctuate>,

    /// Sums up the rows of each key and window.
    pub aggregate: Option<Aggregate>,

    /// Gives the rows of each key and window in order, or only the first of them.
    pub sort: Option<Sort>,

    /// Combines the rows of two inputs.
    pub join: Option<Join>,

    /// Runs an operator that is registered by name.
    pub operator: Option<Operator>,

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

/// Holds rows while a step is busy, for each of its inputs and channels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Queue {
    /// How many rows it holds. The default is 1000.
    pub size: Option<Count>,

    /// What happens when it is full.
    pub when_full: Option<WhenFull>,
}

/// `wait`, the default, slows the sources. `dropFirst` drops the oldest rows, and `dropLast` the
/// newest. Drops are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "a CRD cannot describe the single values of an enum")]
pub enum WhenFull {
    #[default]
    Wait,
    DropFirst,
    DropLast,
}
