//! The operation `sort`.

use std::ops::Range;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use millrace_crds as spec;
use millrace_dataflow::Flow;
use millrace_operators::{Extent, Order, Policy, Product, Ranking, TimeSort};

use super::row_windows::{self, Contents, Layout};
use super::window::{self, TimeWindow, Window};
use super::{Site, routing};
use crate::draft::{Built, Demand, Names, Operation};
use crate::error::{At, Result};

type Ranker = Box<dyn Fn(Range<usize>, SchemaRef) -> Ranking>;

pub(super) fn add(site: &mut Site, sort: &spec::Sort, at: &At) -> Result<()> {
    let key = site.key(sort.by.as_ref(), at)?;
    let (operands, directions): (Vec<_>, Vec<_>) =
        at.key("order").check(site.scope()?.ordering(&sort.order))?.into_iter().unzip();
    let limit = sort
        .limit
        .as_ref()
        .map(|limit| site.bindings.count(limit, 1..=i32::MAX.into(), &at.key("limit")));
    let (limit, ties) =
        (limit.transpose()?.map_or(usize::MAX, |n| n as usize), sort.ties == Some(true));
    if let Some(rank) = sort.rank.as_ref().filter(|rank| site.schema.index_of(rank).is_ok()) {
        return Err(at.key("rank").error(format!("there is a column `{rank}` already")));
    }
    let added = Schema::new(Vec::from_iter(
        sort.rank.iter().map(|name| Field::new(name, DataType::Int64, true)),
    ))
    .into();
    // Rows that can no longer be among the first are dropped, so this is what the state means.
    let mut description =
        String::from_iter(directions.iter().map(|to| format!("{to} ").to_lowercase()));
    description.extend(sort.limit.as_ref().map(|_| format!("limit {limit} ties {ties}")));
    let order: Vec<_> = (key.len()..).zip(directions).collect();
    let ranker: Ranker = Box::new(move |passed, output| Ranking {
        order: order.clone(),
        limit,
        ties,
        passed,
        output,
    });

    let at_window = at.key("window");
    let windows = match window::read(site, &sort.window, &at_window)? {
        Window::Time(TimeWindow { emit_every: Some(_), .. }) => {
            return Err(at_window
                .key("emitEvery")
                .error("only an `aggregate` gives early results"));
        }
        Window::Time(window) => {
            let inputs = routing::by_own_key(site, &key)?;
            let layout = Layout::new(site, &key, &operands, true, added, at);
            let order = site.lineage.order_of_time();
            site.add_node(
                Sorting { window, order, layout, ranker, description },
                site.place_for(&key),
                inputs,
            )
        }
        Window::Rows { window, .. }
            if matches!(window.policy, Policy::Sliding { extent: Extent::All, .. }) =>
        {
            return Err(at_window.error("give one of `tumbling`, `sliding`, `session`"));
        }
        Window::Rows { window, delta } => {
            let product = Box::new(move |passed, output| Product::Sorted(ranker(passed, output)));
            let contents = Contents { description, operands, passes_columns: true, added, product };
            row_windows::add(site, window, delta, &key, contents, at)?
        }
    };
    site.lineage.time_columns.clear();
    site.mark_windows_of(windows);
    Ok(())
}

struct Sorting {
    window: TimeWindow,
    order: Order,
    layout: Layout,
    ranker: Ranker,
    description: String,
}

impl Operation for Sorting {
    fn output(&self) -> SchemaRef {
        self.layout.output(None)
    }

    fn reads(&self, wanted: &Names) -> Names {
        self.layout.reads(wanted)
    }

    fn needs_time(&self) -> bool {
        true
    }

    fn needs_ranks(&self) -> bool {
        true
    }

    fn flow(&self) -> Flow {
        Flow::Buffers
    }

    fn build(&self, input: SchemaRef, demand: &Demand) -> Result<Built> {
        let (operands, passed) = self.layout.build(input, &demand.columns)?;
        let output = self.layout.output(Some(&demand.columns));
        let signature = format!(
            "{} {}; {}",
            self.window.description,
            self.description,
            self.layout.describe(&demand.columns)
        );
        let sort = TimeSort {
            grid: self.window.grid.clone(),
            order: self.order,
            operands,
            key_columns: self.layout.key.len(),
            ranking: (self.ranker)(passed, output.clone()),
        };
        Ok(Built::stateful(sort, output, signature))
    }
}
