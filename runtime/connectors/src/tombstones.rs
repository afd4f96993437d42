//! Gives an event time to tombstones, which have no content to take one from.

use std::sync::Arc;

use anyhow::Context as _;
use arrow::array::{AsArray, BooleanArray, Int64Array};
use arrow::compute::{is_not_null, not};
use millrace_dataflow::{AS_BEFORE, Result, Time};
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rejection};

/// Stamps rows as `stamp` does. A tombstone that it would reject takes the highest time of its
/// partition so far.
///
/// That keeps it behind the row that it deletes, and moves no watermark. Kafka's own timestamp may
/// be far ahead of the rows' times, and would then make them all late.
pub struct StampTombstones {
    /// Sets the times of rows, and rejects those that have none.
    pub stamp: Arc<dyn OperatorFactory>,
    /// The index of the Boolean column that marks tombstones.
    pub column: usize,
}

impl OperatorFactory for StampTombstones {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        let stamp = self.stamp.open(channel)?;
        Ok(Box::new(Stamping { stamp, column: self.column }))
    }
}

struct Stamping {
    stamp: Box<dyn Operator>,
    column: usize,
}

impl Stamping {
    /// Notes the time of each chosen row under its record, and gives the rows that have none.
    fn stamp(
        &mut self,
        batch: &Batch,
        chosen: &BooleanArray,
        time_of: &mut [Option<Time>],
    ) -> Result<Vec<Rejection>> {
        let mut output = Output::default();
        if chosen.true_count() > 0 {
            self.stamp.process(0, batch.filter(chosen)?, &mut output)?;
        }
        for Batch { times, origins, .. } in output.batches {
            let (times, origins) = times.zip(origins).context("untimed rows")?;
            for (&record, time) in origins.record_of.iter().zip(&times) {
                time_of[record as usize] = time;
            }
        }
        Ok(output.rejected)
    }
}

impl Operator for Stamping {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let origins = batch.origins.as_ref().context("rows that no source gave")?;
        let tombstones = batch.rows.column(self.column).as_boolean();
        let mut time_of = vec![None; origins.fetch.positions.len()];
        output.rejected.extend(self.stamp(&batch, &not(tombstones)?, &mut time_of)?);
        self.stamp(&batch, tombstones, &mut time_of)?;

        let rows = origins.record_of.iter().zip(tombstones.values());
        let times = Int64Array::from_iter(rows.map(|(&record, is_tombstone)| {
            time_of[record as usize].or(is_tombstone.then_some(AS_BEFORE))
        }));
        let has_time = is_not_null(&times)?;
        let times = Some(Int64Array::new(times.values().clone(), None));
        output.batches.push(Batch { times, ..batch }.filter(&has_time)?);
        Ok(())
    }
}
