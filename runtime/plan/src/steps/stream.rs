//! What a step knows of each of its inputs.

use std::collections::BTreeSet;

use arrow::datatypes::{Schema, SchemaRef};
use millrace_crds as spec;
use millrace_dataflow::NodeId;
use millrace_operators::Order;
use millrace_sql::{Expression, type_name};

use crate::draft::{Names, Outlet};
use crate::error::{At, Result};

/// One entry of a step's `from`.
#[derive(Clone)]
pub(super) struct Stream {
    /// What the step's SQL calls it.
    pub alias: String,
    pub outlets: Vec<Outlet>,
    pub schema: SchemaRef,
    pub lineage: Lineage,
}

/// Where a stream's rows come from.
#[derive(Clone, Default)]
pub(super) struct Lineage {
    /// The sources that give its rows their time.
    pub sources: BTreeSet<NodeId>,
    pub has_event_time: bool,
    /// The columns that are known to rise with its rows' times.
    pub time_columns: Names,
    pub is_endless: bool,
    /// Whether its rows stand for records that a tombstone may delete.
    pub has_tombstones: bool,
    /// Whether the rows of one partition have taken different ways, and so may pass each other.
    pub is_shuffled: bool,
    /// Whether its rows pass a queue, a throttle or a delay.
    pub is_held_back: bool,
    /// The nodes whose window markers stand among its rows. Markers know their own place in time,
    /// so they go straight to the window that reads them, past the steps in between.
    pub markers: BTreeSet<NodeId>,
}

impl Lineage {
    pub fn of_source(node: NodeId, source: &spec::Source) -> Self {
        let is_finite = source.values.is_some()
            || source.generate.as_ref().is_some_and(|generate| generate.count.is_some())
            || source.file.as_ref().is_some_and(|file| file.watch != Some(true))
            || source.kafka.as_ref().is_some_and(|kafka| kafka.until.is_some());
        Self {
            sources: [node].into(),
            has_event_time: source.event_time.is_some(),
            time_columns: Names::new(),
            is_endless: !is_finite,
            has_tombstones: source.kafka.is_some(),
            is_shuffled: false,
            is_held_back: false,
            markers: BTreeSet::new(),
        }
    }

    pub fn of_union(streams: &[Stream]) -> Self {
        let all = || streams.iter().map(|stream| &stream.lineage);
        let sources: BTreeSet<_> = all().flat_map(|lineage| &lineage.sources).copied().collect();
        let shares_a_source = sources.len() < all().map(|lineage| lineage.sources.len()).sum();
        Self {
            is_shuffled: shares_a_source || all().any(|lineage| lineage.is_shuffled),
            sources,
            has_event_time: all().any(|lineage| lineage.has_event_time),
            is_held_back: all().any(|lineage| lineage.is_held_back),
            time_columns: all()
                .map(|it| it.time_columns.clone())
                .reduce(|a, b| &a & &b)
                .unwrap_or_default(),
            is_endless: all().any(|lineage| lineage.is_endless),
            has_tombstones: all().any(|lineage| lineage.has_tombstones),
            markers: all().flat_map(|lineage| &lineage.markers).copied().collect(),
        }
    }

    /// Follows the time columns into a step that gives `columns`.
    pub fn project(&mut self, columns: &[Expression]) {
        let is_time = |column: &&Expression| {
            column.is_column() && column.reads().all(|name| self.time_columns.contains(name))
        };
        self.time_columns = columns.iter().filter(is_time).map(|it| it.name().to_owned()).collect();
    }

    /// The order in which a step that cares takes these rows. Behind a shuffle, only their times
    /// still tell the order in which they arrived.
    pub fn order(&self) -> Order {
        if self.has_event_time || self.is_shuffled { self.order_of_time() } else { Order::Arrival }
    }

    pub fn order_of_time(&self) -> Order {
        Order::Time { has_one_source: self.sources.len() == 1 }
    }
}

/// The columns of the first stream, which the others must have too, in any order.
pub(super) fn united_schema(streams: &[Stream], at: &At) -> Result<SchemaRef> {
    let Some((first, others)) = streams.split_first() else { return Ok(Schema::empty().into()) };
    for (has, lacks) in others.iter().flat_map(|other| [(first, other), (other, first)]) {
        if let Some(column) =
            has.schema.fields().iter().find(|c| !lacks.schema.fields().iter().any(|l| l == *c))
        {
            return Err(at.error(format!(
                "the inputs of a union need the same columns, but `{}` has `{} {}` and `{}` does \
                 not; put a `select` after one of them",
                has.alias,
                column.name(),
                type_name(column.data_type()),
                lacks.alias,
            )));
        }
    }
    Ok(first.schema.clone())
}

/// Unites the streams that one entry of `from` stands for, as a composite's input may be several.
pub(super) fn one_per_alias(streams: &[Stream], at: &At) -> Result<Vec<Stream>> {
    let unite = |union: &[Stream]| {
        Ok(Stream {
            alias: union[0].alias.clone(),
            outlets: union.iter().flat_map(|stream| &stream.outlets).copied().collect(),
            schema: united_schema(union, at)?,
            lineage: Lineage::of_union(union),
        })
    };
    streams.chunk_by(|one, next| one.alias == next.alias).map(unite).collect()
}
