//! The first half of an aggregate: sums rows up before they are shuffled.

use std::sync::Arc;

use anyhow::Context;
use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use arrow::compute::{filter, not};
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rejection};
use millrace_dataflow::{Result, Segment, Time};
use millrace_sql::SqlError;

use super::WindowedAggregation;
use super::groups::Groups;
use crate::grid::Pane;
use crate::operands::Evaluating;
use crate::{Operands, Order};

/// Keeps the table within the processor's cache, and bounds the work that a barrier waits for.
const MAX_GROUPS: usize = 1 << 16;

/// Turns rows into partial results.
pub struct Combine {
    aggregation: Arc<WindowedAggregation>,
    per_row: Operands,
    order: Order,
}

impl Combine {
    /// The first half of `aggregation`, for rows of `input`.
    pub fn new(
        aggregation: Arc<WindowedAggregation>,
        input: SchemaRef,
        order: Order,
    ) -> Result<Self, SqlError> {
        Ok(Self {
            per_row: Operands::new(aggregation.sql.per_row.clone(), input)?,
            aggregation,
            order,
        })
    }
}

impl OperatorFactory for Combine {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Combining {
            aggregation: self.aggregation.clone(),
            per_row: self.per_row.in_channel(channel)?,
            order: self.order,
            groups: Groups::new(&self.aggregation)?,
            earliest: Pane::MAX,
            reached: Pane::MIN,
        }))
    }
}

struct Combining {
    aggregation: Arc<WindowedAggregation>,
    per_row: Evaluating,
    order: Order,
    groups: Groups,
    /// The first pane among them.
    earliest: Pane,
    reached: Pane,
}

impl Combining {
    /// Sends on, one by one, rows whose pane has ended as far as this channel knows.
    ///
    /// Only the second half can tell whether they are late, as a slower channel may still hold
    /// the window open. No other row can be, as its watermark is never ahead of this one.
    fn send_stragglers(&self, rows: &Batch, mut columns: Vec<ArrayRef>) -> Result<Batch> {
        let mut apart = Groups::new(&self.aggregation)?;
        apart.add_rows_apart(columns.remove(0), &columns)?;
        let if_late: Vec<_> = (0..rows.len()).map(|row| Rejection::of_row(rows, row, "")).collect();
        let partials = self.aggregation.layout.shuffle(&apart.into_partials()?, Some(&if_late))?;
        Ok(Batch { rows: partials, ..rows.clone() })
    }

    fn flush(&mut self, output: &mut Output) -> Result<()> {
        if self.groups.len() > 0 {
            let full = std::mem::replace(&mut self.groups, Groups::new(&self.aggregation)?);
            let partials = self.aggregation.layout.shuffle(&full.into_partials()?, None)?;
            output.batches.push(partials.into());
        }
        self.earliest = Pane::MAX;
        Ok(())
    }
}

impl Operator for Combining {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let grid = &self.aggregation.grid;
        let late_before = self.order.late_before(&batch, Time::MIN);
        let batch = grid.without_late_rows(batch, late_before, output)?;
        if batch.is_empty() {
            return Ok(());
        }
        let (batch, mut columns) = self.per_row.evaluate(batch, &mut output.rejected)?;
        let times = batch.times.as_ref().context("the rows have no times")?;
        let panes = Int64Array::from(grid.panes_of(times.values()));
        let Some(&earliest) = panes.values().iter().min() else { return Ok(()) };
        let is_closed = |pane| pane < self.reached;
        let closed = is_closed(earliest).then(|| BooleanArray::from_unary(&panes, is_closed));
        columns.insert(0, Arc::new(panes));

        if let Some(closed) = closed {
            let only = |rows| columns.iter().map(|c| filter(c, rows)).collect::<Result<_, _>>();
            output.batches.push(self.send_stragglers(&batch.filter(&closed)?, only(&closed)?)?);
            columns = only(&not(&closed)?)?;
        }
        self.earliest = self.earliest.min(earliest.max(self.reached));
        self.groups.add_rows(columns.remove(0), &columns)?;
        if self.groups.len() >= MAX_GROUPS { self.flush(output) } else { Ok(()) }
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.reached = self.aggregation.grid.reached(watermark);
        if self.reached > self.earliest { self.flush(output) } else { Ok(()) }
    }

    fn checkpoint(&mut self, output: &mut Output) -> Result<Vec<Segment>> {
        self.flush(output).map(|()| Vec::new())
    }

    fn restore(&mut self, watermark: Time, _: Vec<arrow::array::RecordBatch>) -> Result<()> {
        self.reached = self.aggregation.grid.reached(watermark);
        Ok(())
    }
}
