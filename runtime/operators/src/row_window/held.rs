//! What one key holds.

use std::collections::VecDeque;
use std::ops::Range;

use millrace_dataflow::{Rank, Time};
use millrace_sql::Accumulator;

use super::Extent;
use super::policy::Cursor;
use super::stacks::Stacks;
use crate::state::RowId;

#[derive(Default)]
pub(super) struct Held {
    pub cursor: Cursor,
    /// That of its newest row.
    pub rank: Rank,
    /// Its last rows, as far back as a result can need them.
    pub kept: VecDeque<Kept>,
    /// One for each call, from when that first needs it.
    pub tallies: Vec<Option<Tally>>,
}

/// A row, with the highest time and measure up to it, so that rows are sorted by both.
pub(super) struct Kept {
    pub id: RowId,
    pub time: Time,
    pub measure: i128,
}

/// What a call has made of a key's rows so far.
pub(super) enum Tally {
    Growing(Box<dyn Accumulator>),
    /// With the rows that it holds, as the cursor has counted them.
    Retracting(Box<dyn Accumulator>, Range<u64>),
    Stacked(Box<Stacks>),
}

impl Held {
    /// The index in `kept` of the first row within `extent` of the newest.
    pub fn start_of(&self, extent: Extent) -> usize {
        let Cursor { latest, highest_measure, .. } = self.cursor;
        match extent {
            Extent::Rows(rows) => self.kept.len().saturating_sub(rows as usize),
            Extent::Span(span) => {
                self.kept.partition_point(|row| row.time < latest.saturating_sub(span))
            }
            Extent::Delta(most) => {
                self.kept.partition_point(|row| row.measure < highest_measure - most)
            }
            Extent::All => 0,
        }
    }

    /// The rows within `extent`, oldest first.
    pub fn within(&self, extent: Extent) -> impl ExactSizeIterator<Item = RowId> {
        self.kept.range(self.start_of(extent)..).map(|row| row.id)
    }

    /// The rows within `extent`, as the cursor has counted them.
    pub fn numbers(&self, extent: Extent) -> Range<u64> {
        self.evicted() + self.start_of(extent) as u64..self.cursor.seen
    }

    /// The kept row of that number.
    pub fn row(&self, number: u64) -> RowId {
        self.kept[(number - self.evicted()) as usize].id
    }

    /// How many rows the cursor has counted before the first that is kept.
    pub fn evicted(&self) -> u64 {
        self.cursor.seen - self.kept.len() as u64
    }
}
