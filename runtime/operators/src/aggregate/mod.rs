//! Aggregates over tumbling time windows, in two halves.
//!
//! ```text
//! rows ─▶ Combine ══ partial results, by key group ══▶ Tumbling ─▶ results
//! ```
//!
//! [`Combine`] runs where the rows are and sums them up before they are shuffled. It holds nothing
//! across a barrier. [`Tumbling`] keeps the partial results until their window closes.

mod combine;
mod groups;
mod merge;
mod partials;
mod segments;
#[cfg(test)]
mod tests;
mod tumbling;

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use arrow::temporal_conversions::timestamp_ns_to_datetime;
use millrace_dataflow::{Segment, Time, nanos};
use millrace_sql::{Aggregation, type_name};

pub use combine::Combine;
use partials::Layout;
pub use tumbling::Tumbling;

/// What the two halves of an aggregate agree on.
pub struct WindowedAggregation {
    sql: Aggregation,
    size: i64,
    layout: Layout,
}

impl WindowedAggregation {
    /// The column of a partial result by which it must be routed.
    pub const KEY_GROUP_COLUMN: usize = Segment::KEY_GROUP_COLUMN;

    /// Computes `sql` over back-to-back windows of `size`, which is not zero.
    pub fn new(sql: Aggregation, size: Duration) -> Arc<Self> {
        Arc::new(Self { layout: Layout::new(&sql), size: nanos(size), sql })
    }

    /// What is computed.
    pub fn sql(&self) -> &Aggregation {
        &self.sql
    }

    /// The columns that pass from one half to the other.
    pub fn partial_schema(&self) -> SchemaRef {
        self.layout.shuffled.clone()
    }

    /// Two aggregates with the same signature can continue each other's windows.
    pub fn signature(&self) -> String {
        let operands = |columns: std::ops::Range<usize>| {
            let described = self.sql.per_row[columns].iter();
            let described = described.map(|e| format!("{e} {}", type_name(e.data_type())));
            described.collect::<Vec<_>>().join(", ")
        };
        let calls = self.sql.calls.iter().map(|call| {
            let end = call.filter.map_or(call.arguments.end, |filter| filter + 1);
            format!("{}({})", call.description, operands(call.arguments.start..end))
        });
        format!(
            "tumbling {:?} by ({}) of {}",
            Duration::from_nanos(self.size.unsigned_abs()),
            operands(0..self.sql.key_columns),
            calls.collect::<Vec<_>>().join(", ")
        )
    }

    fn window_start(&self, time: Time) -> Time {
        time.saturating_sub(time.rem_euclid(self.size))
    }

    fn window_end(&self, start: Time) -> Time {
        start.saturating_add(self.size)
    }

    fn is_closed(&self, start: Time, watermark: Time) -> bool {
        self.window_end(start) <= watermark
    }
}

/// Why a row of the window from `start` is rejected.
fn late(start: Time) -> String {
    format!(
        "the row is late: its window, from {}, has been emitted; a longer `eventTime.lag` would \
         have waited for it",
        timestamp_ns_to_datetime(start).unwrap_or_default()
    )
}
