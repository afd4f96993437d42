//! The operation `aggregate`.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use millrace_crds as spec;
use millrace_dataflow::Routing;
use millrace_operators::{Combine, Order, Product, RowWindow, TimeWindows, WindowedAggregation};
use millrace_sql::{
    Aggregation, Expression, Framing, WINDOW_END, WINDOW_START, reads_turns, schema_of,
};

use super::row_windows::{self, Contents};
use super::select::Projection;
use super::window::{self, TimeWindow, Window};
use super::{Site, routing};
use crate::draft::{Built, Demand, Edge, Names, Operation, Route, names_of};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, aggregate: &spec::Aggregate, at: &At) -> Result<()> {
    site.lineage.has_tombstones = false;
    site.lineage.time_columns.clear();
    let key = site.key(aggregate.by.as_ref(), at)?;
    let scope = site.scope()?;
    let sql =
        |framing| at.key("compute").check(scope.aggregation(&key, &aggregate.compute, framing));
    let window =
        aggregate.window.as_ref().map(|window| window::read(site, window, &at.key("window")));
    match window.transpose()?.unwrap_or(Window::Rows { window: RowWindow::RUNNING, delta: None }) {
        Window::Time(window) => {
            let has_early_results = window.emit_every.is_some();
            let sql =
                sql(Framing { has_bounds: true, has_early_results, rows_come_in_order: false })?;
            add_by_time(site, window, sql, &key, at)
        }
        Window::Rows { window, delta } => {
            let (has_bounds, rows_come_in_order) =
                (window.has_bounds(), !window.takes_stragglers());
            let sql = sql(Framing { has_bounds, has_early_results: false, rows_come_in_order })?;
            let calls: Vec<_> =
                sql.calls.iter().map(|call| (call.clone(), window.extent())).collect();
            let contents = Contents {
                description: sql.describe(),
                operands: sql.per_row[key.len()..].to_vec(),
                passes_columns: false,
                added: sql.group.clone(),
                product: Box::new(move |_, output| Product::Values {
                    calls: calls.clone(),
                    passed: None,
                    output,
                }),
            };
            let groups = row_windows::add(site, window, delta, &key, contents, at)?;
            site.mark_windows_of(groups);
            site.add_behind(groups, Projection { columns: sql.results, at: at.clone() });
            Ok(())
        }
    }
}

/// Rows are combined where they are, shuffled by key, and kept until their windows end.
fn add_by_time(
    site: &mut Site,
    window: TimeWindow,
    sql: Aggregation,
    key: &[Expression],
    at: &At,
) -> Result<()> {
    if site.step.routing == Some(spec::Routing::Broadcast) {
        let reason = "a broadcast would count each row once for every channel; remove `routing`";
        return Err(site.at.key("routing").error(reason));
    }
    let asks_for_channel = sql.per_row.iter().any(Expression::depends_on_channel);
    let signature = format!("{} {}", window.description, sql.describe());
    let aggregation = WindowedAggregation::new(sql, window.grid);
    if window.emit_every.is_none() {
        site.lineage.time_columns = [WINDOW_START, WINDOW_END].map(String::from).into();
    }
    let order = site.lineage.order_of_time();
    let combine = || Combining { aggregation: aggregation.clone(), order, at: at.clone() };

    let place = site.place_for(key);
    let combined = if routing::is_asked(site) || key.iter().any(Expression::depends_on_channel) {
        vec![site.add_entry(combine())?]
    } else if asks_for_channel {
        // `channel()` must be the channel that owns the row's key, so the rows go there first.
        let inputs = routing::by_key(site, key);
        vec![site.add_node(combine(), place.clone(), inputs)]
    } else {
        site.inputs().into_iter().map(|input| site.add_behind(input, combine())).collect()
    };
    let route = Route::Fixed(Routing::ByKeyGroup(WindowedAggregation::KEY_GROUP_COLUMN));
    let inputs = combined.into_iter().map(|outlet| Edge::new(outlet, route.clone())).collect();
    let windows =
        site.add_node(Windowing { aggregation, signature, at: at.clone() }, place, inputs);
    site.mark_windows_of(windows);
    Ok(())
}

struct Combining {
    aggregation: Arc<WindowedAggregation>,
    order: Order,
    at: At,
}

impl Operation for Combining {
    fn output(&self) -> SchemaRef {
        self.aggregation.partial_schema()
    }

    fn reads(&self, _: &Names) -> Names {
        self.aggregation
            .sql()
            .per_row
            .iter()
            .flat_map(Expression::reads)
            .map(String::from)
            .collect()
    }

    fn needs_time(&self) -> bool {
        true
    }

    fn needs_ranks(&self) -> bool {
        reads_turns(&self.aggregation.sql().per_row)
    }

    fn build(&self, input: SchemaRef, _: &Demand) -> Result<Built> {
        let combine = self.at.check(Combine::new(self.aggregation.clone(), input, self.order))?;
        Ok(Built::stateless(combine, self.output()))
    }
}

struct Windowing {
    signature: String,
    aggregation: Arc<WindowedAggregation>,
    at: At,
}

impl Operation for Windowing {
    fn output(&self) -> SchemaRef {
        schema_of(&self.aggregation.sql().results)
    }

    fn reads(&self, _: &Names) -> Names {
        names_of(&self.aggregation.partial_schema())
    }

    fn passes_ranks(&self) -> bool {
        false
    }

    fn build(&self, _: SchemaRef, _: &Demand) -> Result<Built> {
        let windows = self.at.check(TimeWindows::new(self.aggregation.clone()))?;
        Ok(Built::stateful(windows, self.output(), self.signature.clone()))
    }
}
