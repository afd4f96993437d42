//! Aggregates over windows of time, in two halves.
//!
//! ```text
//! rows ─▶ Combine ══ partial results, by key group ══▶ TimeWindows ─▶ results
//! ```
//!
//! [`Combine`] runs where the rows are and sums them up, by pane and key, before they are shuffled.
//! It holds nothing across a barrier. [`TimeWindows`] keeps the partial results until the last
//! window of their pane closes.

mod blocks;
mod combine;
mod groups;
mod merge;
mod partials;
mod piece;
mod segments;
#[cfg(test)]
mod sliding_tests;
#[cfg(test)]
mod tests;
mod windows;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use millrace_dataflow::Segment;
use millrace_sql::Aggregation;

pub use combine::Combine;
use partials::Layout;
pub use windows::TimeWindows;

use crate::Grid;

/// What the two halves of an aggregate agree on.
pub struct WindowedAggregation {
    sql: Aggregation,
    grid: Grid,
    layout: Layout,
}

impl WindowedAggregation {
    /// The column of a partial result by which it must be routed.
    pub const KEY_GROUP_COLUMN: usize = Segment::KEY_GROUP_COLUMN;

    /// Computes `sql` over the windows of `grid`. Early results come at the end of each pane.
    pub fn new(sql: Aggregation, grid: Grid) -> Arc<Self> {
        Arc::new(Self { layout: Layout::new(&sql), grid, sql })
    }

    /// What is computed.
    pub fn sql(&self) -> &Aggregation {
        &self.sql
    }

    /// The columns that pass from one half to the other.
    pub fn partial_schema(&self) -> SchemaRef {
        self.layout.shuffled.clone()
    }
}
