//! How rows enter a step's channels.

use millrace_crds::Routing as Asked;
use millrace_dataflow::Routing;
use millrace_sql::Expression;

use super::Site;
use super::select::Projection;
use crate::draft::{Outlet, Route};
use crate::error::Result;

/// The step's inputs, routed as it asks.
pub(super) fn routed_inputs(site: &mut Site) -> Result<Vec<(Outlet, Route)>> {
    let key_at = site.at.key("routingKey");
    let route = match (site.step.routing, &site.step.routing_key) {
        (Some(Asked::Key), Some(key)) => {
            let key = key_at.check(site.scope()?.list(key))?;
            return Ok(by_key(site, &key));
        }
        (Some(Asked::Key), None) => {
            return Err(site.at.key("routing").error("`routing: key` needs a `routingKey`"));
        }
        (_, Some(_)) => return Err(key_at.error("a `routingKey` needs `routing: key`")),
        (Some(Asked::Hash), None) => {
            Route::ByKey(site.schema.fields().iter().map(|field| field.name().clone()).collect())
        }
        (Some(Asked::RoundRobin), None) => Route::Fixed(Routing::RoundRobin),
        (Some(Asked::Broadcast), None) => Route::Fixed(Routing::Broadcast),
        (None, None) => Route::Together,
    };
    Ok(site.inputs.iter().map(|&input| (input, route.clone())).collect())
}

/// The step's inputs, routed by a key that is computed where the rows are.
pub(super) fn by_key(site: &mut Site, key: &[Expression]) -> Vec<(Outlet, Route)> {
    let hidden = |(index, part): (usize, &Expression)| part.clone().named(format!("\0key {index}"));
    let key: Vec<_> = key.iter().enumerate().map(hidden).collect();
    let route = Route::ByKey(key.iter().map(|part| part.name().to_owned()).collect());
    let columns = [Expression::columns(&site.schema), key].concat();
    let inputs = site.inputs.clone();
    let keyed = |input| {
        let projection = Projection { columns: columns.clone(), at: site.at.clone() };
        (site.add_behind(input, projection), route.clone())
    };
    inputs.into_iter().map(keyed).collect()
}

/// Whether the step says anything about routing.
pub(super) fn is_asked(site: &Site) -> bool {
    site.step.routing.is_some() || site.step.routing_key.is_some()
}
