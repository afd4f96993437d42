//! The operation `aggregate`: rows are combined, shuffled by key, and kept until their window ends.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use millrace_crds as spec;
use millrace_dataflow::{Routing, Work};
use millrace_operators::{Combine, Tumbling, WindowedAggregation};
use millrace_sql::{Expression, schema_of};

use super::{Site, routing};
use crate::draft::{Built, Demand, Names, Operation, Place, Route, names_of};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, aggregate: &spec::Aggregate, at: &At) -> Result<()> {
    if site.step.routing == Some(spec::Routing::Broadcast) {
        let reason = "a broadcast would count each row once for every channel; remove `routing`";
        return Err(site.at.key("routing").error(reason));
    }
    let scope = site.scope()?;
    let size = site.bindings.period(
        aggregate.window.as_ref().and_then(|w| w.tumbling.as_deref()).unwrap_or_default(),
        &at.key("window").key("tumbling"),
    )?;
    let key = aggregate.by.as_ref().map(|by| at.key("by").check(scope.list(by)));
    let key = key.transpose()?.unwrap_or_default();
    let sql = at.key("compute").check(scope.aggregation(&key, &aggregate.compute))?;
    let asks_for_channel = sql.per_row.iter().any(Expression::depends_on_channel);
    let aggregation = WindowedAggregation::new(sql, size);
    let has_one_source = site.lineage.sources.len() == 1;
    let combine = || Combining { aggregation: aggregation.clone(), has_one_source, at: at.clone() };

    // Without a key, every row belongs to one group, and so to one channel.
    let place =
        Place { width: if key.is_empty() { 1 } else { site.place.width }, ..site.place.clone() };
    let combined = if routing::is_asked(site) || key.iter().any(Expression::depends_on_channel) {
        vec![site.add_entry(combine())?]
    } else if asks_for_channel {
        // `channel()` must be the channel that owns the row's key, so the rows go there first.
        let inputs = routing::by_key(site, &key);
        vec![site.add_node(combine(), place.clone(), inputs)]
    } else {
        site.inputs().into_iter().map(|input| site.add_behind(input, combine())).collect()
    };
    let route = Route::Fixed(Routing::ByKeyGroup(WindowedAggregation::KEY_GROUP_COLUMN));
    let inputs =
        combined.into_iter().map(|outlet| crate::draft::Edge::new(outlet, route.clone())).collect();
    site.add_node(Windowing { aggregation, at: at.clone() }, place, inputs);
    Ok(())
}

struct Combining {
    aggregation: Arc<WindowedAggregation>,
    has_one_source: bool,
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

    fn build(&self, input: SchemaRef, _: &Demand) -> Result<Built> {
        let combine =
            self.at.check(Combine::new(self.aggregation.clone(), input, self.has_one_source))?;
        Ok(Built::stateless(combine, self.output()))
    }
}

struct Windowing {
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

    fn build(&self, _: SchemaRef, _: &Demand) -> Result<Built> {
        let tumbling = self.at.check(Tumbling::new(self.aggregation.clone()))?;
        Ok(Built {
            work: Work::Operator(Arc::new(tumbling)),
            output: self.output(),
            signature: Some(self.aggregation.signature()),
        })
    }
}
