//! Puts rows in the order of their turns, by keeping them until the watermark has passed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::temporal_conversions::timestamp_ns_to_datetime;
use millrace_dataflow::{
    BATCH_ROWS, Batch, Flow, Output, Rank, Rejection, Result, Segment, Time, Turn,
};

use super::{Filing, Restored, RowId, RowStore};

/// The order in which a step takes its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// As they come. None is late.
    Arrival,
    /// By time and rank. A row behind the watermark is late.
    Time {
        /// Whether all rows come from one source, whose own watermark then decides what is late.
        has_one_source: bool,
    },
}

impl Order {
    /// How rows pass a step that takes them in this order.
    pub fn flow(self) -> Flow {
        if self == Self::Arrival { Flow::Free } else { Flow::Buffers }
    }

    /// The time before which rows of `batch` are late.
    ///
    /// What their source knew when it read them would reach this step too, after a race among
    /// channels. Counting it at once keeps the outcome from depending on the width.
    pub(crate) fn late_before(self, batch: &Batch, watermark: Time) -> Time {
        match (self, &batch.origins) {
            (Self::Arrival, _) => Time::MIN,
            (Self::Time { has_one_source: true }, Some(origins)) => {
                origins.source_watermark.max(watermark)
            }
            (Self::Time { .. }, _) => watermark,
        }
    }

    /// Rejects the rows that are behind the watermark, and gives the others.
    pub(crate) fn on_time(
        self,
        batch: Batch,
        watermark: Time,
        output: &mut Output,
    ) -> Result<Batch> {
        let (earliest, Some(times)) = (self.late_before(&batch, watermark), &batch.times) else {
            return Ok(batch);
        };
        let is_on_time = BooleanArray::from_unary(times, |time| time >= earliest);
        for row in (!is_on_time.values()).set_indices() {
            let reason = format!(
                "the row is late: its time, {}, is behind the watermark; a longer `eventTime.lag` \
                 would have waited for it",
                timestamp_ns_to_datetime(times.value(row)).unwrap_or_default()
            );
            output.rejected.push(Rejection::of_row(&batch, row, reason));
        }
        Ok(batch.filter(&is_on_time)?)
    }
}

/// Whether no row of `time` can come any more. The end of the input passes every time.
pub(crate) fn has_passed(watermark: Time, time: Time) -> bool {
    time < watermark || watermark == Time::MAX
}

pub(crate) struct Sequencer {
    store: RowStore,
    runs: BinaryHeap<Reverse<Run>>,
}

/// The rows of one batch that still wait.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    first: (Time, Rank, RowId),
    /// The last one first.
    rest: Vec<(Time, Rank, RowId)>,
}

impl Sequencer {
    pub fn new(name: impl Into<String>, schema: SchemaRef, filing: Filing) -> Self {
        Self { store: RowStore::new(name, schema, filing), runs: BinaryHeap::new() }
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        let ids = self.store.append(batch)?;
        self.enqueue(batch, ids.start);
        Ok(())
    }

    fn enqueue(&mut self, batch: &Batch, first_id: RowId) {
        let entry = |row| (batch.turn(row).0, batch.turn(row).1, first_id + row as RowId);
        let mut rest: Vec<_> = (0..batch.len()).rev().map(entry).collect();
        rest.sort_by_key(|&entry| Reverse(entry));
        self.runs.extend(rest.pop().map(|first| Reverse(Run { first, rest })));
    }

    /// The turn of the first row that waits.
    pub fn first(&self) -> Option<Turn> {
        self.runs.peek().map(|Reverse(Run { first: (time, rank, _), .. })| (*time, *rank))
    }

    /// The next batch of rows that the watermark has passed.
    pub fn pop(&mut self, watermark: Time) -> Result<Option<Batch>> {
        self.pop_while(|(time, _)| has_passed(watermark, time))
    }

    /// The next batch of rows, as far as their turns are due.
    pub fn pop_while(&mut self, is_due: impl Fn(Turn) -> bool) -> Result<Option<Batch>> {
        let mut ids = Vec::new();
        while ids.len() < BATCH_ROWS && self.first().is_some_and(&is_due) {
            let mut top = self.runs.peek_mut().expect("it has a first row");
            ids.push(top.0.first.2);
            match top.0.rest.pop() {
                Some(next) => top.0.first = next,
                None => drop(PeekMut::pop(top)),
            }
        }
        ids.iter().for_each(|&id| self.store.release(id));
        (!ids.is_empty()).then(|| self.store.gather(ids)).transpose()
    }

    pub fn snapshot(&mut self) -> Result<Vec<Segment>> {
        self.store.snapshot()
    }

    pub fn restore(&mut self, segments: &[RecordBatch]) -> Result<()> {
        for Restored { batch, ids } in self.store.restore(segments)? {
            self.enqueue(&batch, ids.start);
        }
        Ok(())
    }
}
