//! Merges partial results a range at a time.
//!
//! They are sorted by pane and key group, so a range holds all there is of its groups. One hash
//! table for millions of keys would miss the processor's cache on every row.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use millrace_dataflow::{KeyGroup, Result};

use super::WindowedAggregation;
use super::groups::Groups;
use super::partials::{key_groups_of, panes};
use crate::grid::Pane;

/// About how many partial results go through one table.
const RANGE_ROWS: usize = 1 << 14;

/// Parts with fewer rows are cheaper to copy together than to handle one by one.
pub(super) const FEW_ROWS: usize = 256;

/// What partial results are sorted by.
pub(super) type Position = (Pane, KeyGroup);

pub(super) fn positions(partials: &RecordBatch) -> impl Fn(usize) -> Position {
    let (starts, groups) = (panes(partials), key_groups_of(partials));
    |row| (starts[row], groups[row])
}

/// The same partial results, in the order that [`merge`] needs.
pub(super) fn sorted(partials: RecordBatch) -> Result<RecordBatch> {
    let rows = 0..partials.num_rows();
    if rows.clone().map(positions(&partials)).is_sorted() {
        return Ok(partials);
    }
    let mut order: Vec<_> = rows.map(positions(&partials)).zip(0_u32..).collect();
    order.sort_unstable();
    Ok(take_record_batch(
        &partials,
        &UInt32Array::from_iter_values(order.iter().map(|(_, row)| *row)),
    )?)
}

/// The same partial results, with all parts of few rows in one. Those need not be sorted.
pub(super) fn coalesced(
    aggregation: &WindowedAggregation,
    parts: Vec<RecordBatch>,
) -> Result<Vec<RecordBatch>> {
    let (few, mut parts): (Vec<_>, Vec<_>) =
        parts.into_iter().partition(|part| part.num_rows() < FEW_ROWS);
    parts.push(sorted(concat_batches(&aggregation.layout.stored, &few)?)?);
    Ok(parts)
}

/// The groups of all `parts`, which are each sorted, in ranges that follow the same order.
pub(super) fn merge(
    aggregation: &Arc<WindowedAggregation>,
    parts: &[RecordBatch],
) -> impl Iterator<Item = Result<Groups>> {
    let mut rest = parts.to_vec();
    std::iter::from_fn(move || {
        rest.retain(|part| part.num_rows() > 0);
        let last = end_of_range(&rest, RANGE_ROWS)?;
        let range = rest.iter_mut().filter_map(|part| take_through(part, last));
        Some(Groups::of_partials(aggregation, range))
    })
}

/// The position up to which `parts`, which are not empty, together have about so many rows.
pub(super) fn end_of_range(parts: &[RecordBatch], rows: usize) -> Option<Position> {
    // No part gives much more than its share, and at least one gives all of its own.
    let end_of_share = |share: usize| {
        parts.iter().map(|part| positions(part)(share.min(part.num_rows() - 1))).min()
    };
    let furthest = end_of_share(rows)?;
    end_of_share(rows / parts.iter().filter(|part| positions(part)(0) <= furthest).count())
}

/// Takes the rows up to a position off a part, if it has any.
pub(super) fn take_through(part: &mut RecordBatch, (pane, group): Position) -> Option<RecordBatch> {
    let (starts, groups) = (panes(part), key_groups_of(part));
    let [from, to] = [
        starts.partition_point(|&other| other < pane),
        starts.partition_point(|&other| other <= pane),
    ];
    let count = from + groups[from..to].partition_point(|&other| other <= group);
    take_first(part, count)
}

/// Takes so many rows off a part, unless that is none.
pub(super) fn take_first(part: &mut RecordBatch, count: usize) -> Option<RecordBatch> {
    (count > 0).then(|| {
        let rest = part.slice(count, part.num_rows() - count);
        std::mem::replace(part, rest).slice(0, count)
    })
}

/// One partial result for each pane and key of `parts`, sorted as they are.
pub(super) fn merged(
    aggregation: &Arc<WindowedAggregation>,
    parts: &[RecordBatch],
) -> Result<RecordBatch> {
    let ranges = merge(aggregation, parts).map(|groups| sorted(groups?.into_partials()?));
    Ok(concat_batches(&aggregation.layout.stored, &ranges.collect::<Result<Vec<_>>>()?)?)
}
