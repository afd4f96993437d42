//! One call of an aggregate function, and the ways to accumulate it.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::new_null_array;
use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::{Accumulator, EmitTo, Expr, GroupsAccumulator};
use datafusion_physical_expr::GroupsAccumulatorAdapter;
use datafusion_physical_expr::aggregate::AggregateFunctionExpr;

use crate::Expression;
use crate::contain::contain;
use crate::error::Result;
use crate::precise_sum::{PreciseSum, PreciseSums};

/// Taking rows out of these leaves no trace. Sums of floats would keep an outlier's rounding.
const EXACTLY_RETRACTING: [&str; 6] = ["avg", "count", "count distinct", "max", "min", "sum"];

/// One call of an aggregate function.
#[derive(Clone, Debug)]
pub struct Call {
    /// Where its arguments, and then what it sorts by, stand among the per-row columns.
    pub arguments: Range<usize>,
    /// Where its `filter (where ...)` stands there.
    pub filter: Option<usize>,
    /// The types of the columns that hold a partial result.
    pub state: Vec<DataType>,
    /// The type of its result.
    pub value: DataType,
    /// The function's name and options.
    pub description: String,
    /// Set if its result is just its argument in one row.
    pub pick: Option<Pick>,
    pub(crate) function: Function,
}

/// One row of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// The oldest.
    First,
    /// The one so many before the newest.
    Back(u64),
}

#[derive(Clone, Debug)]
pub(crate) enum Function {
    PreciseSum,
    DataFusion(Arc<AggregateFunctionExpr>),
}

impl Call {
    /// Accumulates this call for many groups.
    pub fn for_groups(&self) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(match self.function.clone() {
            Function::PreciseSum => Box::new(PreciseSums::default()),
            Function::DataFusion(call) if call.groups_accumulator_supported() => {
                call.create_groups_accumulator()?
            }
            Function::DataFusion(call) => {
                Box::new(GroupsAccumulatorAdapter::new(move || call.create_accumulator()))
            }
        })
    }

    /// Accumulates it for one window that only grows.
    pub fn growing(&self) -> Result<Box<dyn Accumulator>> {
        Ok(match &self.function {
            Function::PreciseSum => Box::new(PreciseSum::default()),
            Function::DataFusion(call) => call.create_accumulator()?,
        })
    }

    /// Accumulates it for one window that also loses its oldest rows, if that can be done exactly.
    pub fn retracting(&self) -> Option<Box<dyn Accumulator>> {
        let Function::DataFusion(call) = &self.function else { return None };
        let is_exact = EXACTLY_RETRACTING.contains(&&*self.description);
        is_exact.then(|| call.create_sliding_accumulator().ok())?
    }

    /// Whether a partial result is a few numbers, which the order of rows does not change.
    pub fn is_small_and_unordered(&self) -> bool {
        let is_small = |state: &DataType| state.is_primitive() || *state == DataType::Boolean;
        self.state.iter().all(is_small) && !self.description.contains("_value")
    }

    /// The call and its operands, as they stand in a signature.
    pub fn describe(&self, per_row: &[Expression]) -> String {
        let end = self.filter.map_or(self.arguments.end, |filter| filter + 1);
        format!(
            "{}({})",
            self.description,
            crate::describe_all(&per_row[self.arguments.start..end])
        )
    }

    /// Takes one made-up row all the way, as some functions find out only then what they refuse.
    pub(crate) fn rehearse(&self, per_row: &[Expression]) -> Result<()> {
        let example = |operand: &Expression| match &operand.tree {
            Expr::Literal(value, _) => value.to_array(),
            _ if operand.data_type().is_nested() => Ok(new_null_array(operand.data_type(), 1)),
            _ => ScalarValue::new_default(operand.data_type())?.to_array(),
        };
        let row = per_row[self.arguments.clone()].iter().map(example);
        let row = row.collect::<Result<Vec<_>, _>>()?;
        contain(|| {
            let (mut partial, mut total) = (self.for_groups()?, self.for_groups()?);
            partial.update_batch(&row, &[0], None, 1)?;
            total.merge_batch(&partial.state(EmitTo::All)?, &[0], 1)?;
            Ok(total.evaluate(EmitTo::All).map(drop)?)
        })
    }
}
