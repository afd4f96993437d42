//! Keeps the rows for which a condition is true.

use arrow::array::AsArray;
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Result};
use millrace_sql::{Evaluator, Program};

/// The operation `filter`.
pub struct Filter {
    /// Gives one boolean column.
    pub condition: Program,
    /// The columns that later steps read. Those that only the condition needs are not copied.
    pub kept_columns: Vec<usize>,
}

impl OperatorFactory for Filter {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        let condition = self.condition.evaluator(channel)?;
        Ok(Box::new(Filtering { condition, kept_columns: self.kept_columns.clone() }))
    }
}

struct Filtering {
    condition: Evaluator,
    kept_columns: Vec<usize>,
}

impl Operator for Filtering {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let (batch, verdicts) = self.condition.evaluate(batch, &mut output.rejected)?;
        output.batches.push(batch.project(&self.kept_columns)?.filter(verdicts[0].as_boolean())?);
        Ok(())
    }
}
