//! A job, typed and checked, as the engine sees it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::AsArray;
use arrow::compute::not;
use arrow::error::ArrowError;

use crate::{Batch, Guarantee, Inlet, OperatorFactory, Sink, Source, Timing, rank_of_element};

/// Turns a job's spec, as JSON, into its plan, or says what is wrong with it.
///
/// It is a pure function, so the coordinator and its workers send each other specs, not plans.
pub type Planner = Arc<dyn Fn(&str) -> Result<Plan, String> + Send + Sync>;

/// An index into [`Plan::nodes`].
pub type NodeId = usize;

/// The graph of a job.
pub struct Plan {
    /// Every node stands after its inputs.
    pub nodes: Vec<Node>,
    /// The regions that hold a node, by name.
    pub regions: BTreeMap<String, Region>,
    /// When checkpoints are taken, and which the job starts from.
    pub checkpoints: Checkpoints,
}

/// When checkpoints are taken, and which the job starts from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoints {
    /// The time from one to the next.
    pub interval: Duration,
    /// The savepoint to go back to, unless the job has already done so for this value.
    pub restore_from: Option<String>,
    /// The steps whose state is to be discarded, unless it has already been for their label.
    pub resets: BTreeMap<String, String>,
}

impl Plan {
    /// Each source's and sink's step, with what becomes of its rows in a crash.
    pub fn guarantees(&self) -> Vec<(&str, Guarantee)> {
        let guarantee = |work: &Work| match work {
            Work::Source(reading) => Some(reading.source.guarantee()),
            Work::Operator(_) => None,
            Work::Sink(sink) => Some(sink.guarantee()),
        };
        self.nodes.iter().filter_map(|node| Some((&*node.step, guarantee(&node.work)?))).collect()
    }
}

/// Steps that share pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// The number of channels.
    pub width: usize,
    /// Whether output that reaches its sinks starts a checkpoint at once.
    pub is_low_latency: bool,
}

/// A step, or a part of one: an aggregate, say, combines rows before its shuffle and after it.
pub struct Node {
    /// The step's name. State, watermarks and counts are filed under it.
    pub step: String,
    /// What the node does.
    pub work: Work,
    /// Where it runs.
    pub region: String,
    /// The number of its channels: the region's width, or 1 if it must see every row.
    pub width: usize,
    /// What it reads. Several inputs of one inlet are a union.
    pub inputs: Vec<Input>,
    /// What becomes of the rows that it rejects.
    pub on_error: OnError,
    /// Describes the layout and meaning of its saved state, if it has any. A checkpoint with
    /// another signature would be misread, and so is refused.
    pub signature: Option<String>,
    /// Whether its output is the step's, and so counts as the step's rows.
    pub ends_step: bool,
    /// Whether a later node needs the ranks of its rows.
    pub is_ranked: bool,
    /// How rows pass it.
    pub flow: Flow,
    /// Whether it keeps nothing, and makes the same of a record whenever and wherever it runs.
    /// Of a source: whether its preparations only reject rows and give them their times.
    pub is_pure: bool,
}

/// How rows pass a node, as far as the engine must know in order to pace what feeds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Rows that come early cost it nothing.
    Free,
    /// It keeps rows until the watermark passes them, so a source that runs ahead is paused.
    Buffers,
    /// It keeps rows while its readers, which run on another thread, cannot take them.
    Queues,
}

/// The three kinds of node.
#[derive(Clone)]
pub enum Work {
    /// Reads from outside.
    Source(Reading),
    /// Turns rows into rows.
    Operator(Arc<dyn OperatorFactory>),
    /// Writes to outside.
    Sink(Arc<dyn Sink>),
}

/// A source, and how its rows enter the job.
#[derive(Clone)]
pub struct Reading {
    /// The connector.
    pub source: Arc<dyn Source>,
    /// Operators without state that rows pass, in order, before their times move any watermark.
    pub preparations: Vec<Arc<dyn OperatorFactory>>,
    /// Where those times come from.
    pub timing: Timing,
}

/// What becomes of a rejected row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    /// It goes to the readers of [`Port::Rejected`], or becomes a dead letter if there are none.
    Divert,
    /// It stops the job.
    Fail,
}

/// One edge of the graph, seen from the node that reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The node that is read.
    pub node: NodeId,
    /// Which of its outputs.
    pub port: Port,
    /// Which of the reader's inputs.
    pub inlet: Inlet,
    /// What it is to the reader.
    pub feed: Feed,
    /// How rows find their channel.
    pub routing: Routing,
    /// The columns of that output that the reader takes, in the reader's order.
    pub columns: Vec<usize>,
    /// A boolean column of that output, which marks the rows that only other readers want.
    pub skips: Option<usize>,
    /// Its place in a union whose order matters, which settles that of two rows made of one record.
    pub branch: Option<u32>,
}

impl Input {
    /// The rows of `batch` that are for this reader, with all their columns.
    pub fn wanted(&self, batch: &Batch) -> Result<Batch, ArrowError> {
        let mut wanted = match self.skips {
            Some(column) => batch.filter(&not(batch.rows.column(column).as_boolean())?)?,
            None => batch.clone(),
        };
        if let Some((branch, ranks)) = self.branch.zip(wanted.ranks.as_mut()) {
            *ranks = ranks.iter().map(|&rank| rank_of_element(rank, branch)).collect();
        }
        Ok(wanted)
    }
}

/// What an input is to its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// Rows as they come. Only streams hold the watermark back.
    Stream,
    /// It is read to its end before the sources of the reader's streams start.
    Whole,
    /// It is read until it has caught up before they start, and then stays live.
    Table,
}

/// The outputs of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// Its results.
    Rows,
    /// Its [`Rejection`](crate::Rejection)s.
    Rejected,
    /// Its window markers, as rows without columns.
    Markers,
}

/// How the rows of an edge find their channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Routing {
    /// Each channel feeds its namesake. Both nodes have the same region and width.
    Forward,
    /// The rows of a [`Lane`](crate::Lane) stay together; others go by the sender's channel.
    ByLane,
    /// Row by row, from channel 0.
    RoundRobin,
    /// To the owner of the key group of these columns of the sender's output.
    ByKey(Vec<usize>),
    /// To the owner of the key group that stands in this column of the sender's output.
    ByKeyGroup(usize),
    /// Every row to every channel.
    Broadcast,
}
