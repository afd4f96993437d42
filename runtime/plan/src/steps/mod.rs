//! Turns each step into nodes. An operation is one module here, and one line in [`Builder::add`].

mod aggregate;
mod deadlock;
mod dedupe;
mod file_sink;
mod filter;
mod format;
mod join;
mod low_latency;
mod operator;
mod over;
mod pace;
mod punctuate;
mod routing;
mod row_windows;
mod sample;
mod secret;
mod select;
mod settings;
mod sink;
mod site;
mod sort;
mod source;
mod split;
mod stream;
mod unnest;
mod window;

use std::collections::HashMap;
use std::path::Path;

use arrow::datatypes::Schema;
use millrace_crds::{self as spec, MAIN_REGION, Step};
use millrace_dataflow::{Node, NodeId, OnError, Port, Rejection};

use self::site::Site;
use self::stream::{Lineage, Stream};
use crate::draft::{self, DraftNode, Outlet, Place};
use crate::error::{At, Result};
use crate::order::{Output, Reference};
use crate::parameters::Bindings;
use crate::regions::Regions;

pub(crate) struct Builder<'a> {
    regions: &'a Regions,
    base: &'a Path,
    on_error: spec::OnError,
    delivery: spec::Delivery,
    nodes: Vec<DraftNode>,
    added: HashMap<String, AddedStep>,
}

struct AddedStep {
    region: String,
    /// Any of them may reject rows.
    nodes: std::ops::Range<NodeId>,
    /// The nodes from this one on give the step's outputs.
    first_output: NodeId,
    lineage: Lineage,
}

/// Adds the nodes of one operation, given where its settings stand.
type Adder<'a> = Box<dyn FnOnce(&mut Site, &At) -> Result<()> + 'a>;

fn adder<T: ?Sized>(
    settings: Option<&T>,
    add: fn(&mut Site, &T, &At) -> Result<()>,
) -> Option<Adder<'_>> {
    settings.map(|settings| Box::new(move |site: &mut Site, at: &At| add(site, settings, at)) as _)
}

impl<'a> Builder<'a> {
    pub fn new(regions: &'a Regions, base: &'a Path, job: &spec::StreamJobSpec) -> Self {
        let (on_error, delivery) =
            (job.on_error.unwrap_or_default(), job.delivery.unwrap_or_default());
        Self { regions, base, on_error, delivery, nodes: Vec::new(), added: HashMap::new() }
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
        let (add, operation_at) = at.exactly_one([
            ("source", adder(step.source.as_ref(), source::add)),
            ("filter", adder(step.filter.as_deref(), filter::add)),
            ("select", adder(step.select.as_deref(), select::add)),
            ("unnest", adder(step.unnest.as_deref(), unnest::add)),
            ("split", adder(step.split.as_ref(), split::add)),
            ("sample", adder(step.sample.as_ref(), sample::add)),
            ("throttle", adder(step.throttle.as_deref(), pace::add_throttle)),
            ("delay", adder(step.delay.as_deref(), pace::add_delay)),
            ("dedupe", adder(step.dedupe.as_ref(), dedupe::add)),
            ("punctuate", adder(step.punctuate.as_ref(), punctuate::add)),
            ("aggregate", adder(step.aggregate.as_ref(), aggregate::add)),
            ("sort", adder(step.sort.as_ref(), sort::add)),
            ("join", adder(step.join.as_ref(), join::add)),
            ("operator", adder(step.operator.as_ref(), operator::add)),
            ("sink", adder(step.sink.as_ref(), sink::add)),
        ])?;
        let inherited = inputs.first().map_or(MAIN_REGION, |first| &self.added[&first.step].region);
        let region = step.region.as_deref().unwrap_or(inherited).to_owned();
        let settings = self.regions.get(&region, &at.key("region"))?;
        let streams: Vec<_> = inputs.iter().map(|input| self.stream(input)).collect();
        let (streams, schema) = match step.join.is_some() || step.operator.is_some() {
            true => (stream::one_per_alias(&streams, &at.key("from"))?, Schema::empty().into()),
            false => {
                let schema = stream::united_schema(&streams, &at.key("from"))?;
                (streams, schema)
            }
        };
        let first_node = self.nodes.len();
        let mut site = Site {
            name,
            step,
            at,
            place: Place { region: region.clone(), width: settings.width },
            on_error: match step.on_error.unwrap_or(self.on_error) {
                spec::OnError::Reject => OnError::Divert,
                spec::OnError::Fail => OnError::Fail,
            },
            delivery: self.delivery,
            lineage: match &step.source {
                Some(source) => Lineage::of_source(first_node, source),
                None => Lineage::of_union(&streams),
            },
            streams,
            schema,
            bindings,
            base: self.base,
            nodes: &mut self.nodes,
        };
        pace::add_queues(&mut site)?;
        add(&mut site, &operation_at)?;
        if settings.is_low_latency {
            low_latency::keep_on_one_thread(&mut site, first_node)?;
        }
        let (mut lineage, nodes) = (site.lineage, first_node..self.nodes.len());
        let mut edges = self.nodes[first_node..].iter().flat_map(|node| &node.inputs);
        lineage.is_shuffled |= edges.any(|edge| edge.route.scatters());
        let first_output =
            nodes.end - step.split.as_ref().map_or(1, |split| split.outputs().count());
        self.nodes[first_output..].iter_mut().for_each(|node| node.ends_step = true);
        self.added.insert(name.to_owned(), AddedStep { region, nodes, first_output, lineage });
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Node>> {
        deadlock::refuse_deadlocks(&self.nodes)?;
        draft::finish(&self.nodes)
    }

    fn stream(&self, input: &Reference) -> Stream {
        let step = &self.added[&input.step];
        let mut lineage = step.lineage.clone();
        let (outlets, schema) = match input.output {
            Output::Rows(number) => {
                let node = step.first_output + number;
                (vec![Outlet { node, port: Port::Rows }], self.nodes[node].operation.offers())
            }
            Output::Rejected => {
                lineage.markers.clear();
                lineage.time_columns.clear();
                let outlets = step.nodes.clone().map(|node| Outlet { node, port: Port::Rejected });
                (outlets.collect(), Rejection::schema())
            }
        };
        Stream { alias: input.alias.clone(), outlets, schema, lineage }
    }
}
