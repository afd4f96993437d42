//! Inserts window markers.

use arrow::array::{Array, AsArray, BooleanArray};
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rank, Result};
use millrace_dataflow::{rank_after, rank_before};
use millrace_sql::{Evaluator, Program};

/// The operation `punctuate`.
pub struct Punctuate {
    /// Gives one boolean column.
    pub condition: Program,
    /// Whether a marker stands before its row, or else after it.
    pub marks_before: bool,
    /// Whether that row goes on.
    pub keeps_row: bool,
}

impl OperatorFactory for Punctuate {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        let condition = self.condition.evaluator(channel)?;
        let beside = if self.marks_before { rank_before } else { rank_after };
        Ok(Box::new(Punctuating { condition, beside, keeps_row: self.keeps_row }))
    }
}

struct Punctuating {
    condition: Evaluator,
    /// Gives a marker's rank for its row's.
    beside: fn(Rank) -> Rank,
    keeps_row: bool,
}

impl Operator for Punctuating {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let (batch, verdicts) = self.condition.evaluate(batch, &mut output.rejected)?;
        let verdicts = verdicts[0].as_boolean();
        let matches = |&row: &usize| verdicts.is_valid(row) && verdicts.value(row);
        let turns = (0..batch.len()).filter(matches).map(|row| batch.turn(row));
        output.markers.extend(turns.map(|(time, rank)| (time, (self.beside)(rank))));
        output.batches.push(match self.keeps_row {
            true => batch,
            false => batch
                .filter(&BooleanArray::from_iter((0..batch.len()).map(|row| !matches(&row))))?,
        });
        Ok(())
    }
}
