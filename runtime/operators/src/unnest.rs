//! Gives one row for each element of a list.

use arrow::array::{Array, AsArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::rank_of_element;
use millrace_dataflow::{
    BATCH_ROWS, Batch, Channel, Inlet, Operator, OperatorFactory, Output, Result,
};
use millrace_sql::{Evaluator, Program};

/// The operation `unnest`.
pub struct Unnest {
    /// Gives one list column.
    pub list: Program,
    /// The columns that are repeated for each element.
    pub kept_columns: Vec<usize>,
    /// Those columns, and then the element.
    pub output: SchemaRef,
}

impl OperatorFactory for Unnest {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Unnesting {
            list: self.list.evaluator(channel)?,
            kept_columns: self.kept_columns.clone(),
            output: self.output.clone(),
        }))
    }
}

struct Unnesting {
    list: Evaluator,
    kept_columns: Vec<usize>,
    output: SchemaRef,
}

impl Operator for Unnesting {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let (batch, lists) = self.list.evaluate(batch, &mut output.rejected)?;
        let (kept, lists) = (batch.project(&self.kept_columns)?, lists[0].as_list::<i32>());
        let offsets = lists.value_offsets();
        let rows = (0..lists.len()).filter(|&row| lists.is_valid(row));
        let mut pairs = rows
            .flat_map(|row| (offsets[row]..offsets[row + 1]).map(move |at| (row as u32, at as u32)))
            .peekable();
        while pairs.peek().is_some() {
            let (rows, elements): (Vec<_>, Vec<_>) = pairs.by_ref().take(BATCH_ROWS).unzip();
            let ranks = kept.ranks.as_ref().map(|ranks| {
                let rank = |(&row, &at): (&u32, &u32)| {
                    rank_of_element(ranks[row as usize], at - offsets[row as usize] as u32)
                };
                rows.iter().zip(&elements).map(rank).collect()
            });
            let repeated = Batch { ranks, ..kept.take(&rows.into())? };
            let mut columns = repeated.rows.columns().to_vec();
            columns.push(take(lists.values(), &UInt32Array::from(elements), None)?);
            output.batches.push(repeated.with_columns(self.output.clone(), columns)?);
        }
        Ok(())
    }
}
