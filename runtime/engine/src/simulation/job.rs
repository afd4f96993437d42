//! The job, as far as the coordinator knows it.
//!
//! ```text
//! orders ─┬─▶ copies     writes each record, and stages positions
//!         ▼
//! sensor ─▶ totals       writes each key's running sum, and stages rows
//! ```

use std::sync::Arc;
use std::time::Duration;

use millrace_dataflow::{Checkpoints, Committer, Context, Feed, Flow, Guarantee, Input, Intake};
use millrace_dataflow::{Node, NodeId, OnError, Partition, Plan, Planner, Port, Reader, Reading};
use millrace_dataflow::{Region, Result, Routing, Sink, Source, Timing, Work, Writer};
use serde::{Deserialize, Serialize};

pub const REGION: &str = "main";
pub const ORDERS: &str = "orders";
pub const COPIES: &str = "copies";
pub const SENSOR: &str = "sensor";
pub const TOTALS: &str = "totals";

/// The first node of each stage.
pub const ORDERS_HEAD: NodeId = 0;
pub const SENSOR_HEAD: NodeId = 2;
pub const TOTALS_HEAD: NodeId = 3;

/// What a flawed version fails with.
pub const FLAW: &str = "the edit is flawed";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub width: usize,
    pub flaw: Option<Flaw>,
    pub restore_from: Option<String>,
}

/// Why a version never takes a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    /// Workers notice it as they prepare.
    Evident,
    /// One task fails once all have taken their sinks over.
    Hidden,
    /// The same, and for good.
    Fatal,
}

impl Spec {
    pub fn parse(text: &str) -> Self {
        serde_json::from_str(text).unwrap()
    }

    fn plan(self, intake: &Arc<dyn Intake>) -> Plan {
        let Self { width, restore_from, .. } = self;
        let source = |intake| {
            let source = Arc::new(Modelled { intake });
            Work::Source(Reading { source, preparations: Vec::new(), timing: Timing::Untimed })
        };
        let sink = || Work::Sink(Arc::new(Modelled { intake: None }));
        let by_key = [ORDERS_HEAD, SENSOR_HEAD].map(|node| edge(node, Routing::ByKey(vec![0])));
        let nodes = vec![
            node(ORDERS, source(None), width, Vec::new()),
            node(COPIES, sink(), width, vec![edge(ORDERS_HEAD, Routing::Forward)]),
            node(SENSOR, source(Some(intake.clone())), 1, Vec::new()),
            node(TOTALS, sink(), width, by_key.into()),
        ];
        let interval = Duration::from_millis(100);
        Plan {
            nodes,
            regions: [(REGION.to_owned(), Region { width, is_low_latency: false })].into(),
            checkpoints: Checkpoints { interval, restore_from, ..Checkpoints::default() },
        }
    }
}

pub fn planner(intake: Arc<dyn Intake>) -> Planner {
    Arc::new(move |spec| Ok(Spec::parse(spec).plan(&intake)))
}

fn node(step: &str, work: Work, width: usize, inputs: Vec<Input>) -> Node {
    Node {
        step: step.to_owned(),
        work,
        region: REGION.to_owned(),
        width,
        inputs,
        on_error: OnError::Divert,
        signature: (step != COPIES).then(|| step.to_owned()),
        ends_step: true,
        is_ranked: false,
        flow: Flow::Free,
        is_pure: false,
    }
}

fn edge(node: NodeId, routing: Routing) -> Input {
    let (port, feed, columns) = (Port::Rows, Feed::Stream, Vec::new());
    Input { node, port, inlet: 0, feed, routing, columns, skips: None, branch: None }
}

/// A connector whose work the modelled tasks do.
struct Modelled {
    intake: Option<Arc<dyn Intake>>,
}

impl Source for Modelled {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn intake(&self) -> Option<Arc<dyn Intake>> {
        self.intake.clone()
    }

    fn partitions(&self) -> Result<Vec<String>> {
        unreachable!()
    }

    fn open(&self, _: &Context, _: &[Partition]) -> Result<Box<dyn Reader>> {
        unreachable!()
    }
}

impl Sink for Modelled {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn committer(&self, _: &Context, _: usize) -> Result<Box<dyn Committer>> {
        unreachable!()
    }

    fn writer(&self, _: &Context) -> Result<Box<dyn Writer>> {
        unreachable!()
    }
}
