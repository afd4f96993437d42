//! What `aggregate`, `sort` and `over` share where each key's rows lay the windows out.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use millrace_dataflow::{Flow, HIDDEN, Inlet, Port, Routing};
use millrace_operators::{Operands, Order, Policy, Product, RowWindow, RowWindows};
use millrace_sql::{Expression, describe_all, reads_turns, schema_of};

use super::{Site, routing};
use crate::draft::{Built, Demand, Edge, Junction, Names, Outlet, Route, describe, narrow};
use crate::error::{At, Result};

/// What a step makes of its windows.
pub(super) struct Contents {
    /// As it stands in a signature.
    pub description: String,
    /// What is evaluated for each row, to follow the key.
    pub operands: Vec<Expression>,
    /// Whether the input's columns are in the output, before those that are `added`.
    pub passes_columns: bool,
    pub added: SchemaRef,
    /// Given where the passed columns stand, and the output.
    pub product: Box<dyn Fn(Range<usize>, SchemaRef) -> Product>,
}

pub(super) fn add(
    site: &mut Site,
    window: RowWindow,
    delta: Option<Box<Expression>>,
    key: &[Expression],
    mut contents: Contents,
    at: &At,
) -> Result<Outlet> {
    let mut inputs = routing::by_own_key(site, key)?;
    if window.policy == Policy::Punctuation {
        inputs.extend(site.lineage.markers.iter().map(|&node| Edge {
            inlet: RowWindows::MARKERS,
            ..Edge::new(Outlet { node, port: Port::Markers }, Route::Fixed(Routing::Broadcast))
        }));
    }
    let order = match window.policy {
        // These end at a place in time, so they must know that all before it has come.
        Policy::Punctuation | Policy::Session { .. } => site.lineage.order_of_time(),
        _ => site.lineage.order(),
    };
    let measure = delta.is_some().then_some(key.len() + contents.operands.len());
    contents.operands.extend(delta.map(|delta| *delta));
    let layout = Layout::new(
        site,
        key,
        &contents.operands,
        contents.passes_columns,
        contents.added.clone(),
        at,
    );
    let windowing = Windowing { window, order, measure, layout, contents };
    Ok(site.add_node(windowing, site.place_for(key), inputs))
}

/// The columns that a keyed step works with: its key, its operands, and what it passes on.
pub(super) struct Layout {
    pub key: Vec<Expression>,
    operands: Vec<Expression>,
    passed: SchemaRef,
    added: SchemaRef,
    at: At,
}

impl Layout {
    pub fn new(
        site: &Site,
        key: &[Expression],
        operands: &[Expression],
        passes_columns: bool,
        added: SchemaRef,
        at: &At,
    ) -> Self {
        let hide = |(n, e): (usize, &Expression)| e.clone().named(format!("{HIDDEN}operand {n}"));
        let passed = if passes_columns { site.schema.clone() } else { Schema::empty().into() };
        Self {
            key: key.to_vec(),
            operands: operands.iter().enumerate().map(hide).collect(),
            passed,
            added,
            at: at.clone(),
        }
    }

    pub fn output(&self, wanted: Option<&Names>) -> SchemaRef {
        let passed = wanted.map_or(self.passed.clone(), |wanted| narrow(&self.passed, wanted));
        Arc::new(Schema::new([&passed.fields()[..], self.added.fields()].concat()))
    }

    pub fn reads(&self, wanted: &Names) -> Names {
        self.columns(wanted).iter().flat_map(Expression::reads).map(String::from).collect()
    }

    /// The columns as operands of `input`, and where the passed ones stand among them.
    pub fn build(&self, input: SchemaRef, wanted: &Names) -> Result<(Operands, Range<usize>)> {
        let columns = self.columns(wanted);
        let passed = self.key.len() + self.operands.len()..columns.len();
        Ok((self.at.check(Operands::new(columns, input))?, passed))
    }

    /// Rows that wait in state have all these columns.
    pub fn describe(&self, wanted: &Names) -> String {
        let [key, operands] = [&self.key, &self.operands].map(|list| describe_all(list));
        format!(
            "rows by ({key}) of ({operands}) with ({})",
            describe(&narrow(&self.passed, wanted))
        )
    }

    fn columns(&self, wanted: &Names) -> Vec<Expression> {
        let key = Expression::columns(&schema_of(&routing::hidden(&self.key)));
        [key, self.operands.clone(), Expression::columns(&narrow(&self.passed, wanted))].concat()
    }
}

struct Windowing {
    window: RowWindow,
    order: Order,
    measure: Option<usize>,
    layout: Layout,
    contents: Contents,
}

impl Junction for Windowing {
    fn offers(&self) -> SchemaRef {
        self.layout.output(None)
    }

    fn asks(&self, _: Inlet, demand: &Demand) -> Demand {
        let ranks = demand.ranks
            || self.order != Order::Arrival
            || self.contents.passes_columns
            || reads_turns(&self.contents.operands);
        Demand { columns: self.layout.reads(&demand.columns), time: true, ranks }
    }

    fn passage(&self) -> Flow {
        self.order.flow()
    }

    fn assemble(&self, inlets: &[SchemaRef], demand: &Demand) -> Result<Built> {
        let Self { window, order, measure, .. } = *self;
        let (operands, passed) = self.layout.build(inlets[0].clone(), &demand.columns)?;
        let output = self.layout.output(Some(&demand.columns));
        let (product, key_columns) =
            ((self.contents.product)(passed, output.clone()), self.layout.key.len());
        let waits = if order == Order::Arrival { "" } else { " in order of time" };
        let signature = format!(
            "{}{waits} {}; {}",
            window.policy,
            self.contents.description,
            self.layout.describe(&demand.columns)
        );
        let windows = RowWindows { window, order, operands, key_columns, measure, product };
        Ok(Built::stateful(windows, output, signature))
    }
}
