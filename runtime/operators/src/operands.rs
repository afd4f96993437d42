//! Evaluates, for each row, what a window works with.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{Schema, SchemaRef};
use millrace_dataflow::{Batch, Channel, Output, Rejection, Result, record_batch};
use millrace_sql::{Evaluator, Expression, Program, SqlError, reads_turns, turn_fields};

/// Expressions that may also read each row's time and rank.
#[derive(Clone)]
pub struct Operands {
    program: Program,
    /// The input with those two, if they are read.
    with_turns: Option<SchemaRef>,
}

impl Operands {
    /// Checks that `expressions` can be evaluated over `input`.
    pub fn new(expressions: Vec<Expression>, input: SchemaRef) -> Result<Self, SqlError> {
        let with_turns = reads_turns(&expressions).then(|| {
            Arc::new(Schema::new([&input.fields()[..], &turn_fields().map(Arc::new)].concat()))
        });
        Ok(Self {
            program: Program::new(expressions, with_turns.clone().unwrap_or(input))?,
            with_turns,
        })
    }

    /// The columns that they give.
    pub fn output(&self) -> SchemaRef {
        self.program.output()
    }

    pub(crate) fn in_channel(&self, channel: Channel) -> Result<Evaluating> {
        let (evaluator, output) = (self.program.evaluator(channel)?, self.output());
        Ok(Evaluating { evaluator, with_turns: self.with_turns.clone(), output })
    }
}

pub(crate) struct Evaluating {
    evaluator: Evaluator,
    with_turns: Option<SchemaRef>,
    output: SchemaRef,
}

impl Evaluating {
    /// The rows that do not fail, and their operands.
    pub fn evaluate(
        &self,
        mut batch: Batch,
        rejected: &mut Vec<Rejection>,
    ) -> Result<(Batch, Vec<ArrayRef>)> {
        if let Some(schema) = &self.with_turns {
            let (times, ranks): (Vec<_>, Vec<_>) =
                (0..batch.len()).map(|row| batch.turn(row)).unzip();
            let turns: [ArrayRef; 2] =
                [Arc::new(Int64Array::from(times)), Arc::new(Decimal128Array::from(ranks))];
            let columns = [batch.rows.columns(), &turns].concat();
            batch = batch.with_columns(schema.clone(), columns)?;
        }
        Ok(self.evaluator.evaluate(batch, rejected)?)
    }

    /// The rows that do not fail, with their operands as their only columns.
    pub fn replace(&self, batch: Batch, output: &mut Output) -> Result<Batch> {
        let (batch, columns) = self.evaluate(batch, &mut output.rejected)?;
        Ok(batch.with_columns(self.output.clone(), columns)?)
    }
}

/// Gives columns the very types of `schema`. An accumulator may name the inner field of a list
/// otherwise than its function declares.
pub(crate) fn conform(schema: &SchemaRef, columns: &[ArrayRef], len: usize) -> Result<RecordBatch> {
    let columns = columns.iter().zip(schema.fields()).map(|(c, f)| cast(c, f.data_type()));
    Ok(record_batch(schema.clone(), columns.collect::<Result<_, _>>()?, len)?)
}
