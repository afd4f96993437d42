//! Arithmetic that fails where DataFusion would wrap around or give an infinity.
//!
//! An infinity or NaN would reach a JSON sink as null, and the row would be wrong without a trace.

use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::numeric::{add, div, mul, rem, sub};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, Result, ScalarValue, exec_err};
use datafusion_expr::{BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, lit};
use datafusion_expr::{ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use crate::functions::on_columns;

static TWO_OPERANDS: LazyLock<Signature> =
    LazyLock::new(|| Signature::any(2, Volatility::Immutable));

#[derive(Debug, PartialEq, Eq, Hash)]
enum Checked {
    Sum,
    Difference,
    Product,
    Quotient,
    Remainder,
}

/// The checked form of `expr`, if it negates an integer or divides floating-point numbers.
pub(crate) fn rewrite(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let is_floating = |operand: &Expr| operand.get_type(schema).is_ok_and(|t| t.is_floating());
    match expr {
        Expr::Negative(operand) => {
            let integer = operand.get_type(schema).ok().filter(DataType::is_signed_integer)?;
            Some(lit(ScalarValue::new_zero(&integer).ok()?) - *operand.clone())
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let function = match op {
                Operator::Divide => Checked::Quotient,
                Operator::Modulo => Checked::Remainder,
                _ => return None,
            };
            (is_floating(left) && is_floating(right))
                .then(|| ScalarUDF::from(function).call(vec![*left.clone(), *right.clone()]))
        }
        _ => None,
    }
}

/// Keeps the simplifier, whose arithmetic wraps around, from computing constant integers itself.
pub(crate) fn guard_constants(tree: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_integer = |operand: &Expr| operand.get_type(schema).is_ok_and(|t| t.is_integer());
    let guard = |node: &Expr| {
        let negation = matches!(node, Expr::Negative(_)).then(|| rewrite(node, schema)).flatten();
        let Expr::BinaryExpr(BinaryExpr { left, op, right }) = negation.as_ref().unwrap_or(node)
        else {
            return None;
        };
        let function = match op {
            Operator::Plus => Checked::Sum,
            Operator::Minus => Checked::Difference,
            Operator::Multiply => Checked::Product,
            _ => return None,
        };
        (!node.any_column_refs() && is_integer(left) && is_integer(right))
            .then(|| ScalarUDF::from(function).call(vec![*left.clone(), *right.clone()]))
    };
    let guarded =
        tree.transform_up(|node| Ok(guard(&node).map_or(Transformed::no(node), Transformed::yes)));
    Ok(guarded?.data)
}

/// Fails if a result is infinite or NaN in a row where none of `operands` is.
pub(crate) fn require_finite<'a>(
    results: &ArrayRef,
    operands: impl Iterator<Item = &'a ArrayRef>,
) -> Result<()> {
    let mut unexplained = non_finite_rows(results)?;
    if !unexplained.is_empty() {
        for operand in operands {
            let explained = non_finite_rows(operand)?;
            unexplained.retain(|row| explained.binary_search(row).is_err());
        }
    }
    if unexplained.is_empty() { Ok(()) } else { exec_err!("the result is not a finite number") }
}

fn non_finite_rows(column: &ArrayRef) -> Result<Vec<usize>> {
    let mut rows = match column.data_type() {
        floating if floating.is_floating() => {
            let doubles = cast(column, &DataType::Float64)?;
            let rows = doubles.as_primitive::<Float64Type>().values().iter().enumerate();
            rows.filter(|(_, x)| !x.is_finite()).map(|(row, _)| row).collect()
        }
        DataType::Struct(_) => {
            let fields = column.as_struct().columns().iter().map(non_finite_rows);
            fields.collect::<Result<Vec<_>>>()?.concat()
        }
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            rows_with_non_finite(lists.values(), lists.offsets())?
        }
        DataType::Map(..) => {
            rows_with_non_finite(column.as_map().values(), column.as_map().offsets())?
        }
        _ => Vec::new(),
    };
    rows.retain(|&row| column.is_valid(row));
    rows.sort_unstable();
    Ok(rows)
}

fn rows_with_non_finite(items: &ArrayRef, offsets: &[i32]) -> Result<Vec<usize>> {
    let (first, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let row_of = |item| offsets.partition_point(|&start| start as usize <= first + item) - 1;
    Ok(non_finite_rows(&items.slice(first, end - first))?.into_iter().map(row_of).collect())
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self {
            Self::Sum => "plus",
            Self::Difference => "minus",
            Self::Product => "times",
            Self::Quotient => "quotient",
            Self::Remainder => "remainder",
        }
    }

    fn signature(&self) -> &Signature {
        &TWO_OPERANDS
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let kernel = match self {
            Self::Sum => add,
            Self::Difference => sub,
            Self::Product => mul,
            Self::Quotient => div,
            Self::Remainder => rem,
        };
        on_columns(&arguments.args, |operands| {
            let results = kernel(&operands[0], &operands[1])?;
            if matches!(self, Self::Quotient | Self::Remainder) {
                require_nonzero(&operands[1], &results)?;
            }
            Ok(results)
        })
    }
}

fn require_nonzero(divisors: &ArrayRef, results: &ArrayRef) -> Result<()> {
    let divisors = cast(divisors, &DataType::Float64)?;
    let mut divisors = divisors.as_primitive::<Float64Type>().values().iter().enumerate();
    if divisors.any(|(row, &divisor)| divisor == 0.0 && results.is_valid(row)) {
        return Err(ArrowError::DivideByZero.into());
    }
    Ok(())
}
