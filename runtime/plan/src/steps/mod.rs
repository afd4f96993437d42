//! Turns each step into nodes. An operation is one module here, and one line in [`Builder::add`].

mod aggregate;
mod file_sink;
mod filter;
mod format;
mod routing;
mod sample;
mod secret;
mod select;
mod settings;
mod sink;
mod source;
mod split;
mod unnest;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use arrow::datatypes::{Schema, SchemaRef};
use millrace_crds::{self as spec, MAIN_REGION, Step};
use millrace_dataflow::{Node, NodeId, OnError, Port, Rejection};
use millrace_sql::{Scope, type_name};

use crate::draft::{self, DraftNode, Operation, Outlet, Place, Route};
use crate::error::{At, Result};
use crate::order::{Output, Reference};
use crate::parameters::Bindings;
use crate::regions::Regions;

pub(crate) struct Builder<'a> {
    regions: &'a Regions,
    base: &'a Path,
    on_error: spec::OnError,
    nodes: Vec<DraftNode>,
    added: HashMap<String, AddedStep>,
}

struct AddedStep {
    region: String,
    /// Any of them may reject rows.
    nodes: std::ops::Range<NodeId>,
    /// The nodes from this one on give the step's outputs.
    first_output: NodeId,
}

/// What an operation's module is given: one step, and the means to add its nodes.
struct Site<'a> {
    /// What the step's state is filed under.
    name: &'a str,
    step: &'a Step,
    at: &'a At,
    place: Place,
    on_error: OnError,
    /// The union that the step reads, and its columns.
    inputs: Vec<Outlet>,
    schema: SchemaRef,
    bindings: &'a Bindings,
    base: &'a Path,
    nodes: &'a mut Vec<DraftNode>,
}

enum Kind<'a> {
    Source(&'a spec::Source),
    Filter(&'a str),
    Select(&'a str),
    Unnest(&'a str),
    Split(&'a spec::Split),
    Sample(&'a spec::AnyValue),
    Aggregate(&'a spec::Aggregate),
    Sink(&'a spec::Sink),
}

impl<'a> Builder<'a> {
    pub fn new(regions: &'a Regions, base: &'a Path, on_error: spec::OnError) -> Self {
        Self { regions, base, on_error, nodes: Vec::new(), added: HashMap::new() }
    }

    /// Adds a step whose inputs have been added.
    pub fn add(
        &mut self,
        name: &str,
        step: &Step,
        bindings: &Bindings,
        inputs: &[Reference],
        at: &At,
    ) -> Result<()> {
        let (kind, kind_at) = at.exactly_one([
            ("source", step.source.as_ref().map(Kind::Source)),
            ("filter", step.filter.as_deref().map(Kind::Filter)),
            ("select", step.select.as_deref().map(Kind::Select)),
            ("unnest", step.unnest.as_deref().map(Kind::Unnest)),
            ("split", step.split.as_ref().map(Kind::Split)),
            ("sample", step.sample.as_ref().map(Kind::Sample)),
            ("aggregate", step.aggregate.as_ref().map(Kind::Aggregate)),
            ("sink", step.sink.as_ref().map(Kind::Sink)),
        ])?;
        let inherited = inputs.first().map_or(MAIN_REGION, |first| &self.added[&first.step].region);
        let region = step.region.as_deref().unwrap_or(inherited).to_owned();
        let width = self.regions.width(&region, &at.key("region"))?;
        let first_node = self.nodes.len();
        let mut site = Site {
            name,
            step,
            at,
            place: Place { region: region.clone(), width },
            on_error: match step.on_error.unwrap_or(self.on_error) {
                spec::OnError::Reject => OnError::Divert,
                spec::OnError::Fail => OnError::Fail,
            },
            inputs: inputs.iter().flat_map(|input| self.outlets(input)).collect(),
            schema: self.united_schema(inputs, &at.key("from"))?,
            bindings,
            base: self.base,
            nodes: &mut self.nodes,
        };
        match kind {
            Kind::Source(source) => source::add(&mut site, source, &kind_at),
            Kind::Filter(sql) => filter::add(&mut site, sql, &kind_at),
            Kind::Select(sql) => select::add(&mut site, sql, &kind_at),
            Kind::Unnest(sql) => unnest::add(&mut site, sql, &kind_at),
            Kind::Split(split) => split::add(&mut site, split, &kind_at),
            Kind::Sample(share) => sample::add(&mut site, share, &kind_at),
            Kind::Aggregate(aggregate) => aggregate::add(&mut site, aggregate, &kind_at),
            Kind::Sink(sink) => sink::add(&mut site, sink, &kind_at),
        }?;
        let nodes = first_node..self.nodes.len();
        let first_output =
            nodes.end - step.split.as_ref().map_or(1, |split| split.outputs().count());
        self.nodes[first_output..].iter_mut().for_each(|node| node.ends_step = true);
        self.added.insert(name.to_owned(), AddedStep { region, nodes, first_output });
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Node>> {
        draft::finish(&self.nodes)
    }

    fn outlets(&self, input: &Reference) -> Vec<Outlet> {
        let step = &self.added[&input.step];
        match input.output {
            Output::Rows(number) => {
                vec![Outlet { node: step.first_output + number, port: Port::Rows }]
            }
            Output::Rejected => {
                step.nodes.clone().map(|node| Outlet { node, port: Port::Rejected }).collect()
            }
        }
    }

    /// The columns of the first input, which the others must have too, in any order.
    fn united_schema(&self, inputs: &[Reference], at: &At) -> Result<SchemaRef> {
        let schema_of = |input: &Reference| match input.output {
            Output::Rows(_) => self.nodes[self.added[&input.step].first_output].operation.output(),
            Output::Rejected => Rejection::schema(),
        };
        let Some(first) = inputs.first() else { return Ok(Schema::empty().into()) };
        for pair in inputs[1..].iter().flat_map(|other| [(first, other), (other, first)]) {
            let (has, lacks) = (schema_of(pair.0), schema_of(pair.1));
            if let Some(column) =
                has.fields().iter().find(|c| !lacks.fields().iter().any(|l| l == *c))
            {
                return Err(at.error(format!(
                    "the inputs of a union need the same columns, but `{}` has `{} {}` and `{}` \
                     does not; put a `select` after one of them",
                    pair.0.step,
                    column.name(),
                    type_name(column.data_type()),
                    pair.1.step,
                )));
            }
        }
        Ok(schema_of(first))
    }
}

impl<'a> Site<'a> {
    /// What the step's SQL can see.
    fn scope(&self) -> Result<Scope<'a>> {
        self.bindings.scope(&self.schema, self.at)
    }

    /// How many sources the step's rows come from.
    fn source_count(&self) -> usize {
        let mut upstream: BTreeSet<_> = self.inputs.iter().map(|input| input.node).collect();
        let mut sources = 0;
        while let Some(node) = upstream.pop_last() {
            let inputs = &self.nodes[node].inputs;
            upstream.extend(inputs.iter().map(|(input, _)| input.node));
            sources += usize::from(inputs.is_empty());
        }
        sources
    }

    fn add_node(
        &mut self,
        operation: impl Operation + 'static,
        place: Place,
        inputs: Vec<(Outlet, Route)>,
    ) -> Outlet {
        self.nodes.push(DraftNode {
            step: self.name.to_owned(),
            operation: Box::new(operation),
            place,
            inputs,
            on_error: self.on_error,
            ends_step: false,
        });
        Outlet { node: self.nodes.len() - 1, port: Port::Rows }
    }

    /// Adds the node by which rows enter the step's channels.
    fn add_entry(&mut self, operation: impl Operation + 'static) -> Result<Outlet> {
        let inputs = routing::routed_inputs(self)?;
        Ok(self.add_node(operation, self.place.clone(), inputs))
    }

    /// Adds a node that runs in the channels of `input`, wherever those are.
    fn add_behind(&mut self, input: Outlet, operation: impl Operation + 'static) -> Outlet {
        let place = self.nodes[input.node].place.clone();
        self.add_node(operation, place, vec![(input, Route::Together)])
    }
}
