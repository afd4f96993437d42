//! Evaluates expressions so that a row that fails takes no other with it.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_empty_array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion_common::DFSchema;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::Expr;
use datafusion_expr::execution_props::ExecutionProps;
use datafusion_physical_expr::expressions::BinaryExpr;
use datafusion_physical_expr::{PhysicalExpr, create_physical_expr};
use millrace_dataflow::{Batch, Channel, Rejection};

use crate::ambient::Ambient;
use crate::contain::contain;
use crate::error::Result;
use crate::json::Members;
use crate::{Expression, checked, schema_of};

/// Expressions, checked against the columns that they will be given.
#[derive(Clone, Debug)]
pub struct Program {
    expressions: Vec<Expression>,
    input: DFSchema,
}

impl Program {
    /// Checks that `expressions` can be evaluated over `input`.
    pub fn new(expressions: Vec<Expression>, input: SchemaRef) -> Result<Self> {
        let program = Self { expressions, input: input.try_into()? };
        program.evaluator(Channel::ONLY)?;
        Ok(program)
    }

    /// The columns that it gives.
    pub fn output(&self) -> SchemaRef {
        schema_of(&self.expressions)
    }

    /// The program as one channel runs it.
    pub fn evaluator(&self, channel: Channel) -> Result<Evaluator> {
        let mut members = Members::new(self.input.inner().clone());
        let trees = self.expressions.iter().map(|e| members.take_over(e.tree.clone()));
        let trees = trees.collect::<Result<Vec<_>, _>>()?;
        let input = members.schema().try_into()?;
        let column = |(expression, tree): (&Expression, Expr)| {
            let operands = expression.reads().map(|name| self.input.as_arrow().index_of(name));
            Ok(Column {
                compiled: compile_tree(tree, &input, channel)?,
                data_type: expression.data_type().clone(),
                operands: (!expression.is_column()).then(|| operands.collect()).transpose()?,
            })
        };
        let columns = self.expressions.iter().zip(trees).map(column).collect::<Result<_>>()?;
        Ok(Evaluator { members, columns })
    }
}

pub(crate) fn compile(
    expression: &Expression,
    input: &DFSchema,
    channel: Channel,
) -> Result<Arc<dyn PhysicalExpr>> {
    compile_tree(expression.tree.clone(), input, channel)
}

fn compile_tree(tree: Expr, input: &DFSchema, channel: Channel) -> Result<Arc<dyn PhysicalExpr>> {
    let tree = tree.transform_up(|node| {
        let replacement =
            Ambient::in_channel(&node, channel).or_else(|| checked::rewrite(&node, input));
        Ok(replacement.map_or(Transformed::no(node), Transformed::yes))
    })?;
    let wrapping =
        create_physical_expr(&tree.data, input, &ExecutionProps::new(), &Default::default())?;
    let checked = wrapping.transform_up(|node| match node.downcast_ref::<BinaryExpr>() {
        Some(binary) => Ok(Transformed::yes(Arc::new(binary.clone().with_fail_on_overflow(true)))),
        None => Ok(Transformed::no(node)),
    })?;
    Ok(checked.data)
}

/// A [`Program`] in one channel.
pub struct Evaluator {
    members: Members,
    columns: Vec<Column>,
}

struct Column {
    compiled: Arc<dyn PhysicalExpr>,
    data_type: DataType,
    /// The input columns that it is computed from, unless it only passes one on.
    operands: Option<Vec<usize>>,
}

impl Evaluator {
    /// The rows of `batch` that do not fail, and the program's columns for them.
    pub fn evaluate(
        &self,
        batch: Batch,
        rejected: &mut Vec<Rejection>,
    ) -> Result<(Batch, Vec<ArrayRef>)> {
        let input = self.members.add_to(&batch.rows)?;
        if let Ok(columns) = self.evaluate_all(&input) {
            return Ok((batch, columns));
        }
        let mut survives = vec![true; batch.len()];
        let mut pieces = Vec::new();
        // One bad row fails a whole stretch, so halve each failing stretch until it is that row.
        let mut stretches = Vec::from_iter(std::iter::once(0..batch.len()));
        while let Some(rows) = stretches.pop() {
            match self.evaluate_all(&input.slice(rows.start, rows.len())) {
                Ok(columns) => pieces.push(columns),
                Err(error) if rows.len() == 1 => {
                    survives[rows.start] = false;
                    rejected.push(Rejection::of_row(&batch, rows.start, error.0));
                }
                Err(error) if rows.is_empty() => return Err(error),
                Err(_) => {
                    let middle = rows.start + rows.len() / 2;
                    stretches.extend([middle..rows.end, rows.start..middle]);
                }
            }
        }
        Ok((batch.filter(&BooleanArray::from(survives))?, self.join(&pieces)?))
    }

    fn evaluate_all(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let evaluate = |Column { compiled, data_type, operands }: &Column| {
            let values = compiled.evaluate(rows)?.into_array(rows.num_rows())?;
            if let Some(operands) = operands {
                checked::require_finite(&values, operands.iter().map(|&index| rows.column(index)))?;
            }
            // Nested types can differ from the planned ones in their inner fields' nullability.
            Ok(if values.data_type() == data_type { values } else { cast(&values, data_type)? })
        };
        contain(|| self.columns.iter().map(evaluate).collect())
    }

    fn join(&self, pieces: &[Vec<ArrayRef>]) -> Result<Vec<ArrayRef>> {
        let column = |(index, Column { data_type, .. }): (usize, &Column)| match pieces {
            [] => Ok(new_empty_array(data_type)),
            _ => Ok(concat(&pieces.iter().map(|piece| &*piece[index]).collect::<Vec<_>>())?),
        };
        self.columns.iter().enumerate().map(column).collect()
    }
}
