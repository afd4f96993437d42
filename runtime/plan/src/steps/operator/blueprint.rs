//! What an operator asks of the graph, and the nodes that are made of that.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Feed, Flow, Inlet, OperatorFactory, Work};
use millrace_operators::{Intake, Order};
use millrace_sql::{Expression, describe_all, schema_of};

use crate::draft::{Built, Demand, Edge, Junction, Route, describe, names_of};
use crate::error::{At, Result};
use crate::steps::select::Projection;
use crate::steps::stream::{Lineage, Stream};
use crate::steps::{Site, routing};

pub(super) struct Blueprint {
    /// The operator's name, and whatever else gives its state its meaning.
    pub meaning: String,
    pub factory: Arc<dyn OperatorFactory>,
    /// One for each entry of `from`.
    pub entrances: Vec<Entrance>,
    /// How many first columns of each entrance divide the rows among channels.
    pub routing_columns: usize,
    pub output: SchemaRef,
    pub lineage: Lineage,
}

/// How one input enters the operator.
pub(super) struct Entrance {
    pub intake: Intake,
    pub feed: Feed,
    /// Whether its sources are paused until rows come through another.
    pub is_paused: bool,
    computed: Vec<Expression>,
    own: Vec<Expression>,
}

impl Entrance {
    /// Rows of the `computed` columns and then all of `schema`, so that they are whole if they are
    /// rejected.
    pub fn new(input: &Stream, computed: &[Expression], schema: &SchemaRef, order: Order) -> Self {
        let (computed, own) = (routing::hidden(computed), Expression::columns(schema));
        let (name, schema) = (input.alias.clone(), schema_of(computed.iter().chain(&own)));
        let intake = Intake { name, schema, order };
        Self { intake, feed: Feed::Stream, is_paused: false, computed, own }
    }
}

impl Blueprint {
    pub fn install(self, site: &mut Site) {
        let mut edges = Vec::new();
        for (inlet, entrance) in self.entrances.iter().enumerate() {
            let key = &entrance.computed[..self.routing_columns];
            let route = Route::ByKey(key.iter().map(|part| part.name().to_owned()).collect());
            for outlet in site.streams[inlet].outlets.clone() {
                let columns = [&*entrance.computed, &entrance.own].concat();
                let from = site.add_behind(outlet, Projection { columns, at: site.at.clone() });
                edges.push(Edge { from, route: route.clone(), inlet, feed: entrance.feed });
            }
        }
        let place = site.place_for(&self.entrances[0].computed[..self.routing_columns]);
        site.lineage = Lineage { time_columns: Default::default(), ..self.lineage.clone() };
        site.add_node(Installed { blueprint: self, at: site.at.clone() }, place, edges);
    }
}

struct Installed {
    blueprint: Blueprint,
    at: At,
}

impl Junction for Installed {
    fn offers(&self) -> SchemaRef {
        self.blueprint.output.clone()
    }

    fn asks(&self, inlet: Inlet, demand: &Demand) -> Demand {
        let Intake { schema, order, .. } = &self.blueprint.entrances[inlet].intake;
        let ranks = demand.ranks || *order != Order::Arrival;
        Demand { columns: names_of(schema), time: true, ranks }
    }

    fn passage(&self) -> Flow {
        self.blueprint.entrances[0].intake.order.flow()
    }

    fn pauses(&self, inlet: Inlet) -> Option<&At> {
        self.blueprint.entrances[inlet].is_paused.then_some(&self.at)
    }

    fn assemble(&self, _: &[SchemaRef], _: &Demand) -> Result<Built> {
        let Blueprint { meaning, factory, entrances, output, .. } = &self.blueprint;
        let inlets = entrances.iter().map(|Entrance { intake, own, computed, .. }| {
            let order = if intake.order == Order::Arrival { "arrival" } else { "time" };
            let (computed, own) = (describe_all(computed), describe(&schema_of(own)));
            format!("({computed}) of ({own}) by {order}")
        });
        let signature = Some(format!("{meaning}: {}", Vec::from_iter(inlets).join(", ")));
        Ok(Built::new(Work::Operator(factory.clone()), output.clone(), signature))
    }
}
