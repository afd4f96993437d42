//! How rows enter a step's channels.

use millrace_crds::Routing as Asked;
use millrace_dataflow::{HIDDEN, Routing};
use millrace_sql::Expression;

use super::Site;
use super::select::Projection;
use super::stream::Stream;
use crate::draft::{Edge, Names, Route};
use crate::error::Result;

/// The step's inputs, routed as it asks.
pub(super) fn routed_inputs(site: &mut Site) -> Result<Vec<Edge>> {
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
    Ok(site.inputs().into_iter().map(|input| Edge::new(input, route.clone())).collect())
}

/// The step's inputs, routed by a key that the step needs, which `routing` may only confirm.
pub(super) fn by_own_key(site: &mut Site, key: &[Expression]) -> Result<Vec<Edge>> {
    let stated = site
        .step
        .routing_key
        .as_ref()
        .map(|sql| site.at.key("routingKey").check(site.scope()?.list(sql)));
    let is_confirmed = site.step.routing == Some(Asked::Key)
        && stated.transpose()?.is_some_and(|stated| hidden(&stated) == hidden(key));
    if is_asked(site) && !is_confirmed {
        let reason = "this step decides itself which channel a row needs; remove `routing`";
        return Err(site.at.key("routing").error(reason));
    }
    Ok(by_key(site, key))
}

/// The step's inputs, routed by a key.
pub(super) fn by_key(site: &mut Site, key: &[Expression]) -> Vec<Edge> {
    let streams = site.streams.clone();
    streams.iter().flat_map(|stream| stream_by_key(site, stream, key)).collect()
}

/// One input, routed by a key that is computed where the rows are. It comes along as their first
/// columns, which are those of [`hidden`].
pub(super) fn stream_by_key(site: &mut Site, stream: &Stream, key: &[Expression]) -> Vec<Edge> {
    let route = Route::ByKey(hidden(key).iter().map(|part| part.name().to_owned()).collect());
    let columns = [hidden(key), Expression::columns(&stream.schema)].concat();
    let keyed = |&input| {
        let projection = Projection { columns: columns.clone(), at: site.at.clone() };
        Edge::new(
            if key.is_empty() { input } else { site.add_behind(input, projection) },
            route.clone(),
        )
    };
    stream.outlets.iter().map(keyed).collect()
}

/// A key under names that no column has.
pub(super) fn hidden(key: &[Expression]) -> Vec<Expression> {
    let hide =
        |(index, part): (usize, &Expression)| part.clone().named(format!("{HIDDEN}key {index}"));
    key.iter().enumerate().map(hide).collect()
}

/// The columns in which a key comes along.
pub(super) fn key_names(key: &[Expression]) -> Names {
    hidden(key).iter().map(|part| part.name().to_owned()).collect()
}

/// Whether the step says anything about routing.
pub(super) fn is_asked(site: &Site) -> bool {
    site.step.routing.is_some() || site.step.routing_key.is_some()
}
