//! Computes each row's columns.

use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Result};
use millrace_sql::{Evaluator, Program};

/// The operation `select`.
pub struct Select(pub Program);

impl Select {
    pub(crate) fn in_channel(&self, channel: Channel) -> Result<Selecting> {
        Ok(Selecting { columns: self.0.evaluator(channel)?, schema: self.0.output() })
    }
}

impl OperatorFactory for Select {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.in_channel(channel)?))
    }
}

pub(crate) struct Selecting {
    columns: Evaluator,
    schema: SchemaRef,
}

impl Operator for Selecting {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let (batch, columns) = self.columns.evaluate(batch, &mut output.rejected)?;
        output.batches.push(batch.with_columns(self.schema.clone(), columns)?);
        Ok(())
    }
}
