//! The graph before it is known which columns are needed, and the passes that finish it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use millrace_dataflow::HIDDEN;
use millrace_dataflow::{
    Feed, Flow, Inlet, Input, Node, NodeId, OnError, OperatorFactory, Port, Rejection, Routing,
    Work,
};
use millrace_sql::type_name;

use crate::error::{At, Result};

/// The names of some columns.
pub(crate) type Names = BTreeSet<String>;

pub(crate) fn names_of(schema: &Schema) -> Names {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

/// The indices of the columns of `schema` that are among `names`.
pub(crate) fn indices_of(schema: &Schema, names: &Names) -> Vec<usize> {
    (0..schema.fields().len()).filter(|&i| names.contains(schema.field(i).name())).collect()
}

/// Columns as they stand in a signature.
pub(crate) fn describe(schema: &Schema) -> String {
    let describe = |field: &FieldRef| {
        format!("{} {}", field.name().trim_start_matches(HIDDEN), type_name(field.data_type()))
    };
    schema.fields().iter().map(describe).collect::<Vec<_>>().join(", ")
}

pub(crate) fn narrow(schema: &Schema, names: &Names) -> SchemaRef {
    let fields = schema.fields().iter().filter(|field| names.contains(field.name()));
    Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>()))
}

/// What a node will do, once it is told what is wanted of it.
pub(crate) trait Operation {
    /// Every column that it could give.
    fn output(&self) -> SchemaRef;

    /// The input columns that it needs in order to give `wanted`.
    fn reads(&self, wanted: &Names) -> Names;

    /// Whether its input rows must carry their times.
    fn needs_time(&self) -> bool {
        false
    }

    /// Whether they must carry their ranks.
    fn needs_ranks(&self) -> bool {
        false
    }

    /// Whether its rows take their ranks from its input's.
    fn passes_ranks(&self) -> bool {
        true
    }

    fn flow(&self) -> Flow {
        Flow::Free
    }

    /// Builds it for an input of just the columns that it reads.
    fn build(&self, input: SchemaRef, demand: &Demand) -> Result<Built>;
}

/// An [`Operation`] that may tell several inputs apart.
pub(crate) trait Junction {
    /// Every column that it could give.
    fn offers(&self) -> SchemaRef;

    /// What it needs of one inlet in order to meet `demand`.
    fn asks(&self, inlet: Inlet, demand: &Demand) -> Demand;

    fn passage(&self) -> Flow;

    /// Where the step stands, if it pauses an inlet's sources until rows come through another.
    fn pauses(&self, _: Inlet) -> Option<&At> {
        None
    }

    /// Builds it for inlets of just the columns that it asks for, in the order that they have there.
    fn assemble(&self, inlets: &[SchemaRef], demand: &Demand) -> Result<Built>;
}

impl<T: Operation> Junction for T {
    fn offers(&self) -> SchemaRef {
        self.output()
    }

    fn asks(&self, _: Inlet, demand: &Demand) -> Demand {
        Demand {
            columns: self.reads(&demand.columns),
            time: demand.time || self.needs_time(),
            ranks: (demand.ranks && self.passes_ranks()) || self.needs_ranks(),
        }
    }

    fn passage(&self) -> Flow {
        self.flow()
    }

    fn assemble(&self, inlets: &[SchemaRef], demand: &Demand) -> Result<Built> {
        self.build(inlets.first().cloned().unwrap_or_else(|| Schema::empty().into()), demand)
    }
}

/// What the nodes downstream need of a node.
#[derive(Clone, Default)]
pub(crate) struct Demand {
    pub columns: Names,
    pub time: bool,
    pub ranks: bool,
}

pub(crate) struct Built {
    pub work: Work,
    /// At least the columns in demand.
    pub output: SchemaRef,
    pub signature: Option<String>,
    /// A boolean column that marks rows which only those readers get that ask for it.
    pub on_request: Option<&'static str>,
    /// As [`Node::is_pure`].
    pub is_pure: bool,
}

impl Built {
    pub fn new(work: Work, output: SchemaRef, signature: Option<String>) -> Self {
        Self { work, output, signature, on_request: None, is_pure: false }
    }

    pub fn stateless(operator: impl OperatorFactory + 'static, output: SchemaRef) -> Self {
        Self::new(Work::Operator(Arc::new(operator)), output, None)
    }

    /// Two operators with the same `signature` must be able to continue from each other's state.
    pub fn stateful(
        operator: impl OperatorFactory + 'static,
        output: SchemaRef,
        signature: String,
    ) -> Self {
        Self { signature: Some(signature), ..Self::stateless(operator, output) }
    }
}

/// Where a node runs.
#[derive(Clone, PartialEq)]
pub(crate) struct Place {
    pub region: String,
    pub width: usize,
}

/// An output of a node.
#[derive(Clone, Copy)]
pub(crate) struct Outlet {
    pub node: NodeId,
    pub port: Port,
}

/// [`Routing`], with columns by name.
#[derive(Clone)]
pub(crate) enum Route {
    Fixed(Routing),
    ByKey(Vec<String>),
    /// Rows stay in their channel if the two nodes have the same, and else with their lane.
    Together,
}

impl Route {
    /// Whether the rows of one lane may go to different channels.
    pub fn scatters(&self) -> bool {
        match self {
            Self::Fixed(_) => true,
            Self::ByKey(key) => !key.is_empty(),
            Self::Together => false,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub from: Outlet,
    pub route: Route,
    pub inlet: Inlet,
    pub feed: Feed,
}

impl Edge {
    /// A stream into the first inlet.
    pub fn new(from: Outlet, route: Route) -> Self {
        Self { from, route, inlet: 0, feed: Feed::Stream }
    }
}

pub(crate) struct DraftNode {
    pub step: String,
    pub operation: Box<dyn Junction>,
    pub place: Place,
    /// In the order of their inlets.
    pub inputs: Vec<Edge>,
    pub on_error: OnError,
    pub ends_step: bool,
}

/// Builds `drafts`, of which each stands after its inputs.
pub(crate) fn finish(drafts: &[DraftNode]) -> Result<Vec<Node>> {
    let demands = demands(drafts);
    let mut outputs: Vec<SchemaRef> = Vec::new();
    let (mut nodes, mut requestable) = (Vec::new(), Vec::<Option<&str>>::new());
    for (draft, demand) in drafts.iter().zip(&demands) {
        let schema_at = |outlet: &Outlet| match outlet.port {
            Port::Rows => outputs[outlet.node].clone(),
            Port::Rejected => Rejection::schema(),
            Port::Markers => Schema::empty().into(),
        };
        let inlets = draft.inputs.chunk_by(|one, next| one.inlet == next.inlet).map(|union| {
            narrow(
                &schema_at(&union[0].from),
                &draft.operation.asks(union[0].inlet, demand).columns,
            )
        });
        let inlets: Vec<_> = inlets.collect();
        let connect = |(place, Edge { from: outlet, route, inlet, feed }): (usize, &Edge)| {
            let is_union = draft.inputs.iter().filter(|edge| edge.inlet == *inlet).count() > 1;
            let is_ordered =
                outlet.port != Port::Markers && draft.operation.asks(*inlet, demand).ranks;
            let branch = (is_union && is_ordered).then_some(place as u32);
            let offered = schema_at(outlet);
            let index = |name: &str| offered.index_of(name).expect("the column is in demand");
            let routing = match route {
                Route::Fixed(routing) => routing.clone(),
                Route::ByKey(key) => Routing::ByKey(key.iter().map(|name| index(name)).collect()),
                Route::Together if drafts[outlet.node].place == draft.place => Routing::Forward,
                Route::Together => Routing::ByLane,
            };
            let columns = inlets[*inlet].fields().iter().map(|field| index(field.name())).collect();
            let is_unasked =
                |name: &&str| outlet.port == Port::Rows && inlets[*inlet].index_of(name).is_err();
            let skips = requestable[outlet.node].filter(is_unasked).map(index);
            Input {
                node: outlet.node,
                port: outlet.port,
                inlet: *inlet,
                feed: *feed,
                routing,
                columns,
                skips,
                branch,
            }
        };
        let inputs = draft.inputs.iter().enumerate().map(connect).collect();
        let Built { work, output, signature, on_request, is_pure } =
            draft.operation.assemble(&inlets, demand)?;
        outputs.push(output);
        requestable.push(on_request);
        nodes.push(Node {
            step: draft.step.clone(),
            work,
            region: draft.place.region.clone(),
            width: draft.place.width,
            inputs,
            on_error: draft.on_error,
            signature,
            ends_step: draft.ends_step,
            is_ranked: demand.ranks,
            flow: draft.operation.passage(),
            is_pure,
        });
    }
    Ok(nodes)
}

fn demands(drafts: &[DraftNode]) -> Vec<Demand> {
    let mut demands = vec![Demand::default(); drafts.len()];
    for (node, draft) in drafts.iter().enumerate().rev() {
        for Edge { from: outlet, route, inlet, .. } in &draft.inputs {
            let asked = draft.operation.asks(*inlet, &demands[node]);
            let upstream = &mut demands[outlet.node];
            upstream.time |= asked.time;
            upstream.ranks |= asked.ranks;
            if outlet.port == Port::Rows {
                upstream.columns.extend(asked.columns);
                if let Route::ByKey(key) = route {
                    upstream.columns.extend(key.iter().cloned());
                }
            }
        }
    }
    demands
}
