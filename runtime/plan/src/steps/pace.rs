//! What holds rows back: the operations `throttle` and `delay`, and a step's `queue`.

use std::time::Duration;

use arrow::datatypes::SchemaRef;
use millrace_crds as spec;
use millrace_dataflow::Flow;
use millrace_operators::{Bound, Hold, Release, WhenFull};

use super::{Site, routing};
use crate::draft::{Built, Demand, Edge, Names, Operation, Route, describe};
use crate::error::{At, Result};
use crate::span;

const DEFAULT_QUEUE_ROWS: i64 = 1000;
const MAX_QUEUE_ROWS: i64 = 100_000_000;

pub(super) fn add_throttle(site: &mut Site, rate: &str, at: &At) -> Result<()> {
    let gap = at.check(gap_of(&site.bindings.text(rate, at)?))?;
    let holding = Holding::new(site, Release::Spaced(gap))?;
    // The rate is that of the whole step, so one channel has to count.
    let inputs = routing::by_own_key(site, &[])?;
    site.add_node(holding, site.place_for(&[]), inputs);
    Ok(())
}

pub(super) fn add_delay(site: &mut Site, span: &str, at: &At) -> Result<()> {
    let holding = Holding::new(site, Release::After(site.bindings.span(span, at)?))?;
    site.add_entry(holding).map(drop)
}

/// Puts a queue behind each input, unless the step holds rows anyway and so is its own.
pub(super) fn add_queues(site: &mut Site) -> Result<()> {
    let holds_anyway = site.step.throttle.is_some() || site.step.delay.is_some();
    site.lineage.is_held_back |= holds_anyway || site.step.queue.is_some();
    if site.step.queue.is_none() || holds_anyway {
        return Ok(());
    }
    if site.streams.is_empty() {
        return Err(site
            .at
            .key("queue")
            .error("no rows enter a source; put `queue` on the step that reads it"));
    }
    for index in 0..site.streams.len() {
        let stream = site.streams[index].clone();
        let holding = Holding { schema: stream.schema, ..Holding::new(site, Release::WhenTaken)? };
        let inputs = stream.outlets.iter().map(|&outlet| Edge::new(outlet, Route::Together));
        let queue = site.add_node(holding, site.place.clone(), inputs.collect());
        // It has state and counts of its own.
        let node = &mut site.nodes[queue.node];
        (node.step, node.ends_step) =
            (format!("{} (queue from {})", site.name, stream.alias), true);
        site.streams[index].outlets = vec![queue];
    }
    Ok(())
}

/// The time between rows at a rate such as `100/s` or `5/10m`.
fn gap_of(rate: &str) -> Result<Duration, String> {
    let invalid =
        || format!("`{rate}` is not a rate; write rows per span, as in `100/s` or `5/10m`");
    let (rows, period) = rate.split_once('/').ok_or_else(invalid)?;
    let period = span::parse(period).or_else(|_| span::parse(&format!("1{period}")));
    let rows: f64 = rows.trim().parse().map_err(|_| invalid())?;
    let gap = Duration::try_from_secs_f64(period.map_err(|_| invalid())?.as_secs_f64() / rows);
    gap.ok().filter(|gap| !gap.is_zero()).ok_or_else(invalid)
}

struct Holding {
    release: Release,
    bound: Option<Bound>,
    schema: SchemaRef,
}

impl Holding {
    fn new(site: &Site, release: Release) -> Result<Self> {
        let bound = site.step.queue.as_ref().map(|queue| {
            let size = queue.size.clone().unwrap_or(spec::Count::Number(DEFAULT_QUEUE_ROWS));
            let rows = site.bindings.count(
                &size,
                1..=MAX_QUEUE_ROWS,
                &site.at.key("queue").key("size"),
            )?;
            let when_full = match queue.when_full.unwrap_or_default() {
                spec::WhenFull::Wait => WhenFull::Wait,
                spec::WhenFull::DropFirst => WhenFull::DropFirst,
                spec::WhenFull::DropLast => WhenFull::DropLast,
            };
            Ok(Bound { rows: rows as usize, when_full })
        });
        Ok(Self { release, bound: bound.transpose()?, schema: site.schema.clone() })
    }
}

impl Operation for Holding {
    fn output(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self, wanted: &Names) -> Names {
        wanted.clone()
    }

    fn flow(&self) -> Flow {
        if self.release == Release::WhenTaken { Flow::Queues } else { Flow::Free }
    }

    fn build(&self, input: SchemaRef, _: &Demand) -> Result<Built> {
        let signature = format!("waiting rows of ({})", describe(&input));
        let hold = Hold { release: self.release, bound: self.bound, schema: input.clone() };
        Ok(Built::stateful(hold, input, signature))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_rows_per_span() {
        for (rate, millis) in [("100/s", 10), ("0.5 / s", 2000), ("5/10m", 120_000)] {
            assert_eq!(gap_of(rate), Ok(Duration::from_millis(millis)), "{rate}");
        }
        for rate in ["100", "0/s", "-1/s", "1/0s", "1/week", "inf/s", "nan/s"] {
            assert!(gap_of(rate).is_err(), "{rate}");
        }
    }
}
