//! What an operation's module is given: one step, and the means to add its nodes.

use std::path::Path;

use arrow::datatypes::SchemaRef;
use millrace_crds::{Delivery, Step};
use millrace_dataflow::{OnError, Port};
use millrace_sql::{Expression, Scope};

use super::routing;
use super::stream::{Lineage, Stream};
use crate::draft::{DraftNode, Edge, Junction, Outlet, Place, Route};
use crate::error::{At, Result};
use crate::parameters::Bindings;

pub(super) struct Site<'a> {
    /// What the step's state is filed under.
    pub name: &'a str,
    pub step: &'a Step,
    pub at: &'a At,
    pub place: Place,
    pub on_error: OnError,
    pub delivery: Delivery,
    /// Its inputs, and their columns if they are a union.
    pub streams: Vec<Stream>,
    pub schema: SchemaRef,
    /// That of all inputs together, which the operation turns into that of its output.
    pub lineage: Lineage,
    pub bindings: &'a Bindings,
    pub base: &'a Path,
    pub nodes: &'a mut Vec<DraftNode>,
}

impl<'a> Site<'a> {
    /// What the step's SQL can see.
    pub fn scope(&self) -> Result<Scope<'a>> {
        self.bindings.scope(&self.schema, self.at)
    }

    /// The key that the SQL list `by` gives, which has no columns if there is none.
    pub fn key(&self, by: Option<&String>, at: &At) -> Result<Vec<Expression>> {
        by.map_or(Ok(Vec::new()), |by| at.key("by").check(self.scope()?.list(by)))
    }

    /// Every outlet that the step reads.
    pub fn inputs(&self) -> Vec<Outlet> {
        self.streams.iter().flat_map(|stream| &stream.outlets).copied().collect()
    }

    /// The step's channels, or one of them if there is no key to divide the rows by.
    pub fn place_for(&self, key: &[Expression]) -> Place {
        Place { width: if key.is_empty() { 1 } else { self.place.width }, ..self.place.clone() }
    }

    pub fn add_node(
        &mut self,
        operation: impl Junction + 'static,
        place: Place,
        inputs: Vec<Edge>,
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
    pub fn add_entry(&mut self, operation: impl Junction + 'static) -> Result<Outlet> {
        let inputs = routing::routed_inputs(self)?;
        Ok(self.add_node(operation, self.place.clone(), inputs))
    }

    /// Adds a node that runs in the channels of `input`, wherever those are.
    pub fn add_behind(&mut self, input: Outlet, operation: impl Junction + 'static) -> Outlet {
        let place = self.nodes[input.node].place.clone();
        self.add_node(operation, place, vec![Edge::new(input, Route::Together)])
    }

    /// Makes the markers of `windows` the only ones in the step's output.
    pub fn mark_windows_of(&mut self, windows: Outlet) {
        self.lineage.markers = [windows.node].into();
    }
}
