//! Takes each row's time from its content.

use std::time::Duration;

use arrow::array::{Array, AsArray, BooleanArray, Int64Array};
use arrow::datatypes::TimestampNanosecondType;
use millrace_dataflow::{
    Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rejection, Result,
};
use millrace_dataflow::{nanos, now};
use millrace_sql::{Evaluator, Program};

/// Sets the times of a source's rows, and rejects those that have none or lie far in the future.
pub struct StampEventTime {
    /// Gives one timestamp column.
    pub time: Program,
    /// How far past the clock a row may be.
    pub max_ahead: Duration,
}

impl OperatorFactory for StampEventTime {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Stamping { time: self.time.evaluator(channel)?, max_ahead: self.max_ahead }))
    }
}

struct Stamping {
    time: Evaluator,
    max_ahead: Duration,
}

impl Operator for Stamping {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let (mut batch, times) = self.time.evaluate(batch, &mut output.rejected)?;
        let times = times[0].as_primitive::<TimestampNanosecondType>();
        batch.times = Some(Int64Array::new(times.values().clone(), None));

        let latest = now().saturating_add(nanos(self.max_ahead));
        let usable = BooleanArray::from_unary(times, |time| time <= latest);
        if usable.true_count() < batch.len() {
            for (row, _) in usable.iter().enumerate().filter(|(_, usable)| *usable != Some(true)) {
                let reason = match times.is_null(row) {
                    true => "the row has no event time",
                    false => "the row's event time is more than `maxAhead` past the clock",
                };
                output.rejected.push(Rejection::of_row(&batch, row, reason));
            }
            batch = batch.filter(&usable)?;
        }
        output.batches.push(batch);
        Ok(())
    }
}
