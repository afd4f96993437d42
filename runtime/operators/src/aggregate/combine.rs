//! The first half of an aggregate: sums rows up before they are shuffled.

use std::sync::Arc;

use anyhow::Context;
use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use arrow::compute::{filter, not};
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{
    Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rejection, Result,
};
use millrace_dataflow::{Segment, Time};
use millrace_sql::{Evaluator, Program, SqlError};

use super::groups::Groups;
use super::{WindowedAggregation, late};

/// Keeps the table within the processor's cache, and bounds the work that a barrier waits for.
const MAX_GROUPS: usize = 1 << 16;

/// Turns rows into partial results.
pub struct Combine {
    aggregation: Arc<WindowedAggregation>,
    per_row: Program,
    has_one_source: bool,
}

impl Combine {
    /// The first half of `aggregation`, for rows of `input` that may all come from one source.
    pub fn new(
        aggregation: Arc<WindowedAggregation>,
        input: SchemaRef,
        has_one_source: bool,
    ) -> Result<Self, SqlError> {
        Ok(Self {
            per_row: Program::new(aggregation.sql.per_row.clone(), input)?,
            aggregation,
            has_one_source,
        })
    }
}

impl OperatorFactory for Combine {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Combining {
            aggregation: self.aggregation.clone(),
            per_row: self.per_row.evaluator(channel)?,
            has_one_source: self.has_one_source,
            groups: Groups::new(&self.aggregation)?,
            earliest_window: Time::MAX,
            watermark: Time::MIN,
        }))
    }
}

struct Combining {
    aggregation: Arc<WindowedAggregation>,
    per_row: Evaluator,
    has_one_source: bool,
    groups: Groups,
    earliest_window: Time,
    watermark: Time,
}

impl Combining {
    fn window_starts(&self, times: &Int64Array) -> Int64Array {
        // Neighbouring rows mostly share a window, which saves a division for each.
        let mut window = 0..0;
        Int64Array::from_iter_values(times.values().iter().map(|time| {
            if !window.contains(time) {
                let start = self.aggregation.window_start(*time);
                window = start..self.aggregation.window_end(start);
            }
            window.start
        }))
    }

    /// Rejects the rows whose window their own source had closed when it read them.
    ///
    /// The second half would too, once that watermark had reached it by every way. Deciding here
    /// keeps the outcome from depending on that race, and so on the width.
    fn without_late_rows(&self, batch: Batch, output: &mut Output) -> Result<Batch> {
        let (Some(origins), Some(times), true) =
            (&batch.origins, &batch.times, self.has_one_source)
        else {
            return Ok(batch);
        };
        let first_open = self.aggregation.window_start(origins.source_watermark);
        let is_open = BooleanArray::from_unary(times, |time| time >= first_open);
        for row in (!is_open.values()).set_indices() {
            let reason = late(self.aggregation.window_start(times.value(row)));
            output.rejected.push(Rejection::of_row(&batch, row, reason));
        }
        Ok(batch.filter(&is_open)?)
    }

    /// Sends on, one by one, rows whose window is closed as far as this channel knows.
    ///
    /// Only the second half can tell whether they are late, as a slower channel may still hold
    /// the window open. No other row can be, as its watermark is never ahead of this one.
    fn send_stragglers(&self, rows: &Batch, mut columns: Vec<ArrayRef>) -> Result<Batch> {
        let mut apart = Groups::new(&self.aggregation)?;
        apart.add_rows_apart(columns.remove(0), &columns)?;
        let if_late: Vec<_> = (0..rows.len()).map(|row| Rejection::of_row(rows, row, "")).collect();
        Ok(self.aggregation.layout.shuffle(&apart.into_partials()?, Some(&if_late))?.into())
    }

    fn flush(&mut self, output: &mut Output) -> Result<()> {
        if self.groups.len() > 0 {
            let full = std::mem::replace(&mut self.groups, Groups::new(&self.aggregation)?);
            let partials = self.aggregation.layout.shuffle(&full.into_partials()?, None)?;
            output.batches.push(partials.into());
        }
        self.earliest_window = Time::MAX;
        Ok(())
    }
}

impl Operator for Combining {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let batch = self.without_late_rows(batch, output)?;
        if batch.is_empty() {
            return Ok(());
        }
        let (batch, mut columns) = self.per_row.evaluate(batch, &mut output.rejected)?;
        let starts = self.window_starts(batch.times.as_ref().context("the rows have no times")?);
        let Some(&earliest) = starts.values().iter().min() else { return Ok(()) };
        let is_closed = |start| self.aggregation.is_closed(start, self.watermark);
        let closed = is_closed(earliest).then(|| BooleanArray::from_unary(&starts, is_closed));
        columns.insert(0, Arc::new(starts));

        if let Some(closed) = closed {
            let only = |rows| columns.iter().map(|c| filter(c, rows)).collect::<Result<_, _>>();
            output.batches.push(self.send_stragglers(&batch.filter(&closed)?, only(&closed)?)?);
            columns = only(&not(&closed)?)?;
        }
        let open = earliest.max(self.aggregation.window_start(self.watermark));
        self.earliest_window = self.earliest_window.min(open);
        self.groups.add_rows(columns.remove(0), &columns)?;
        if self.groups.len() >= MAX_GROUPS { self.flush(output) } else { Ok(()) }
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        let is_due = self.aggregation.is_closed(self.earliest_window, watermark);
        if is_due { self.flush(output) } else { Ok(()) }
    }

    fn checkpoint(&mut self, output: &mut Output) -> Result<Vec<Segment>> {
        self.flush(output).map(|()| Vec::new())
    }

    fn restore(&mut self, watermark: Time, _: Vec<arrow::array::RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        Ok(())
    }
}
