//! Hands the keys their rows, their markers and the passing of time, in order.

use anyhow::Context;
use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{is_not_null, not};
use arrow::datatypes::Schema;
use millrace_dataflow::{
    BATCH_ROWS, Batch, Channel, EVERY_CHANNEL, Inlet, Operator, OperatorFactory, Output,
};
use millrace_dataflow::{LAST_RANK, Rank, Rejection, Result, Segment, Time};

use super::RowWindows;
use super::keys::Keys;
use crate::Order;
use crate::operands::Evaluating;
use crate::state::{Filing, Sequencer, has_passed};

/// About how much memory the results of one portion of rows may take.
const PORTION_BYTES: usize = 32 << 20;

impl OperatorFactory for RowWindows {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Windowing {
            settings: self.clone(),
            operands: self.operands.in_channel(channel)?,
            waiting: Sequencer::new(
                "waiting",
                self.operands.output(),
                Filing::ByKey(self.key_columns),
            ),
            markers: Sequencer::new(
                "markers",
                Schema::empty().into(),
                Filing::Under(EVERY_CHANNEL),
            ),
            keys: Keys::new(self)?,
            due: None,
            portion: 1,
            watermark: Time::MIN,
        }))
    }
}

struct Windowing {
    settings: RowWindows,
    operands: Evaluating,
    waiting: Sequencer,
    markers: Sequencer,
    keys: Keys,
    /// Rows that are due, and how many of them to take at a time.
    due: Option<Batch>,
    portion: usize,
    /// The last one up to which all has been taken.
    watermark: Time,
}

impl Windowing {
    fn prepare(&self, batch: Batch, output: &mut Output) -> Result<Batch> {
        let (batch, columns) = self.operands.evaluate(batch, &mut output.rejected)?;
        let prepared = batch.clone().with_columns(self.settings.operands.output(), columns)?;
        let Some(measure) = self.settings.measure else { return Ok(prepared) };
        let is_measured = is_not_null(prepared.rows.column(measure))?;
        for row in (!is_measured.values()).set_indices() {
            output.rejected.push(Rejection::of_row(
                &batch,
                row,
                "the value that `delta` watches is null",
            ));
        }
        Ok(prepared.filter(&is_measured)?)
    }

    /// Takes the rows from behind the watermark whose session is still open, and gives the others.
    fn take_stragglers(&mut self, batch: &Batch, output: &mut Output) -> Result<Batch> {
        let times = batch.times.as_ref().context("the rows have no times")?;
        let is_behind = BooleanArray::from_unary(times, |time| time < self.watermark);
        if is_behind.true_count() > 0 {
            let stragglers = batch.filter(&is_behind)?;
            let is_admitted = self.keys.admits(&stragglers, self.watermark)?;
            self.settings.order.on_time(
                stragglers.filter(&not(&is_admitted)?)?,
                self.watermark,
                output,
            )?;
            self.keys.take(&self.prepare(stragglers.filter(&is_admitted)?, output)?, output)?;
        }
        Ok(batch.filter(&not(&is_behind)?)?)
    }

    /// Takes a portion of the rows that are due. One row may give a large result, such as its whole
    /// window, so portions grow only while their results are small.
    fn take_portion(&mut self, batch: &Batch, output: &mut Output) -> Result<()> {
        let (count, given) = (self.portion.min(batch.len()), output.batches.len());
        self.keys.take(&batch.slice(0, count), output)?;
        self.due = (count < batch.len()).then(|| batch.slice(count, batch.len() - count));
        let bytes: usize =
            output.batches[given..].iter().map(|b| b.rows.get_array_memory_size()).sum();
        self.portion =
            (PORTION_BYTES * count / bytes.max(1)).clamp(1, (2 * self.portion).min(BATCH_ROWS));
        Ok(())
    }

    /// Takes the next of what `watermark` has made due, and says whether there was anything.
    fn step(&mut self, watermark: Time, output: &mut Output) -> Result<bool> {
        if let Some(batch) = self.due.take() {
            return self.take_portion(&batch, output).map(|()| true);
        }
        let is_due = |time| has_passed(watermark, time);
        let marker = self.markers.first().filter(|&(time, _)| is_due(time));
        let next = self.waiting.first().into_iter().chain(marker).min();
        if self.keys.pass_time(next.map_or(watermark, |(time, _)| time.min(watermark)), output)? {
            return Ok(true);
        }
        let precedes =
            |turn: (Time, _)| is_due(turn.0) && marker.is_none_or(|marker| turn <= marker);
        if let Some(batch) = self.waiting.pop_while(precedes)? {
            self.take_portion(&batch, output)?;
        } else if let Some(marker @ (time, last_rank)) = marker {
            self.markers.pop_while(|turn| turn == marker)?;
            let earlier_markers = output.markers.len();
            // A key's last row may be of an earlier time, and rank after the marker.
            let before_marker = |rank: Rank| {
                if rank > last_rank { rank.saturating_sub(LAST_RANK + 1) } else { rank }
            };
            self.keys.end_all(|(_, rank)| (time, before_marker(rank)), output)?;
            output.markers.splice(earlier_markers.., [marker]);
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

impl Operator for Windowing {
    fn process(&mut self, inlet: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let order = self.settings.order;
        if inlet == RowWindows::MARKERS {
            // The row that caused a late marker is rejected in its stead.
            return self.markers.push(&order.on_time(
                batch,
                self.watermark,
                &mut Output::default(),
            )?);
        }
        let batch = match self.settings.window.takes_stragglers() {
            true => self.take_stragglers(&batch, output)?,
            false => order.on_time(batch, self.watermark, output)?,
        };
        let batch = self.prepare(batch, output)?;
        match order {
            Order::Arrival => {
                self.take_portion(&batch, output)?;
                output.has_more = self.due.is_some();
                Ok(())
            }
            Order::Time { .. } => self.waiting.push(&batch),
        }
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        output.has_more = self.step(watermark, output)?;
        if !output.has_more {
            let before = std::mem::replace(&mut self.watermark, watermark);
            if watermark == Time::MAX {
                self.keys.end_all(|(time, rank)| (time.max(before), rank), output)?;
            }
        }
        Ok(())
    }

    fn output_watermark(&self, input: Time) -> Time {
        if input == Time::MAX {
            input
        } else {
            input.saturating_sub(self.settings.window.hold_back())
        }
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        Ok([self.waiting.snapshot()?, self.markers.snapshot()?, self.keys.snapshot()?].concat())
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        self.waiting.restore(&segments)?;
        self.markers.restore(&segments)?;
        self.keys.restore(&segments)
    }
}
