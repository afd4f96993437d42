//! The operators that a job calls by name.
//!
//! Each is a [`merge::Rule`], which is given the rows of all its inlets in one order. An inlet's
//! columns are first those that the operator has had computed, and then the input's own.

mod dynamic_filter;
mod merge;
mod rendezvous;
#[cfg(test)]
mod tests;
mod valve;

use millrace_dataflow::{Batch, Inlet, Output, Rejection};

pub use dynamic_filter::DynamicFilter;
pub use merge::Intake;
pub use rendezvous::{Meeting, Rendezvous};
pub use valve::{Control, Valve};

/// The inlet of the rows that a control input decides about.
const ROWS: Inlet = 0;
const CONTROL: Inlet = 1;

/// How many rows of one inlet may wait.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// That number.
    pub rows: usize,
    /// Whether the inlet's sources then pause. Otherwise the row that has waited longest is
    /// rejected.
    pub pauses: bool,
}

impl Room {
    fn is_congested(self, waiting: usize) -> bool {
        self.pauses && waiting >= self.rows
    }

    /// How many of the `waiting` rows are to be rejected.
    fn excess(self, waiting: usize) -> usize {
        if self.pauses { 0 } else { waiting.saturating_sub(self.rows) }
    }

    fn overflow_reason(self, awaited: &str) -> String {
        format!(
            "more than {} rows were waiting for {awaited}, and this one had waited longest; \
             `maxWaiting` sets that limit",
            self.rows
        )
    }
}

fn reject_all(batch: &Batch, reason: &str, output: &mut Output) {
    output.rejected.extend((0..batch.len()).map(|row| Rejection::of_row(batch, row, reason)));
}
