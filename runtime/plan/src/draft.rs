//! The graph before it is known which columns are needed, and the passes that finish it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use millrace_dataflow::{
    Input, Node, NodeId, OnError, OperatorFactory, Port, Rejection, Routing, Work,
};

use crate::error::Result;

/// The names of some columns.
pub(crate) type Names = BTreeSet<String>;

pub(crate) fn names_of(schema: &Schema) -> Names {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

/// The indices of the columns of `schema` that are among `names`.
pub(crate) fn indices_of(schema: &Schema, names: &Names) -> Vec<usize> {
    (0..schema.fields().len()).filter(|&i| names.contains(schema.field(i).name())).collect()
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

    /// Builds it for an input of just the columns that it reads.
    fn build(&self, input: SchemaRef, demand: &Demand) -> Result<Built>;
}

/// What the nodes downstream need of a node.
#[derive(Clone, Default)]
pub(crate) struct Demand {
    pub columns: Names,
    pub time: bool,
}

pub(crate) struct Built {
    pub work: Work,
    /// At least the columns in demand.
    pub output: SchemaRef,
    pub signature: Option<String>,
}

impl Built {
    pub fn stateless(operator: impl OperatorFactory + 'static, output: SchemaRef) -> Self {
        Self { work: Work::Operator(Arc::new(operator)), output, signature: None }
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

pub(crate) struct DraftNode {
    pub step: String,
    pub operation: Box<dyn Operation>,
    pub place: Place,
    pub inputs: Vec<(Outlet, Route)>,
    pub on_error: OnError,
    pub ends_step: bool,
}

/// Builds `drafts`, of which each stands after its inputs.
pub(crate) fn finish(drafts: &[DraftNode]) -> Result<Vec<Node>> {
    let demands = demands(drafts);
    let mut outputs: Vec<SchemaRef> = Vec::new();
    let mut nodes = Vec::new();
    for (draft, demand) in drafts.iter().zip(&demands) {
        let schema_at = |outlet: &Outlet| match outlet.port {
            Port::Rows => outputs[outlet.node].clone(),
            Port::Rejected => Rejection::schema(),
        };
        let first = draft.inputs.first().map(|(outlet, _)| schema_at(outlet));
        let first = first.unwrap_or_else(|| Schema::empty().into());
        let input = narrow(&first, &draft.operation.reads(&demand.columns));
        let connect = |(outlet, route): &(Outlet, Route)| {
            let offered = schema_at(outlet);
            let index = |name: &str| offered.index_of(name).expect("the column is in demand");
            let routing = match route {
                Route::Fixed(routing) => routing.clone(),
                Route::ByKey(key) => Routing::ByKey(key.iter().map(|name| index(name)).collect()),
                Route::Together if drafts[outlet.node].place == draft.place => Routing::Forward,
                Route::Together => Routing::ByLane,
            };
            let columns = input.fields().iter().map(|field| index(field.name())).collect();
            Input { node: outlet.node, port: outlet.port, routing, columns }
        };
        let inputs = draft.inputs.iter().map(connect).collect();
        let Built { work, output, signature } = draft.operation.build(input, demand)?;
        outputs.push(output);
        nodes.push(Node {
            step: draft.step.clone(),
            work,
            region: draft.place.region.clone(),
            width: draft.place.width,
            inputs,
            on_error: draft.on_error,
            signature,
            ends_step: draft.ends_step,
        });
    }
    Ok(nodes)
}

fn demands(drafts: &[DraftNode]) -> Vec<Demand> {
    let mut demands = vec![Demand::default(); drafts.len()];
    for (node, draft) in drafts.iter().enumerate().rev() {
        let reads = draft.operation.reads(&demands[node].columns);
        let time = demands[node].time || draft.operation.needs_time();
        for (outlet, route) in &draft.inputs {
            let upstream = &mut demands[outlet.node];
            upstream.time |= time;
            if outlet.port == Port::Rows {
                upstream.columns.extend(reads.iter().cloned());
                if let Route::ByKey(key) = route {
                    upstream.columns.extend(key.iter().cloned());
                }
            }
        }
    }
    demands
}
