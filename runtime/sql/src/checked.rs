//! Arithmetic that fails where DataFusion would wrap around or give an infinity.
//!
//! An infinity or NaN would reach a JSON sink as null, and the row would be wrong without a trace.

use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::numeric::{div, rem};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use datafusion_common::{DFSchema, Result, ScalarValue, exec_err};
use datafusion_expr::{BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, lit};
use datafusion_expr::{ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

static TWO_OPERANDS: LazyLock<Signature> =
    LazyLock::new(|| Signature::any(2, Volatility::Immutable));

#[derive(Debug, PartialEq, Eq, Hash)]
enum Checked {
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
    if !column.data_type().is_floating() {
        return Ok(Vec::new());
    }
    let doubles = cast(column, &DataType::Float64)?;
    let rows = doubles.as_primitive::<Float64Type>().values().iter().enumerate();
    Ok(rows
        .filter(|&(row, x)| !x.is_finite() && column.is_valid(row))
        .map(|(row, _)| row)
        .collect())
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self {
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
        let operand = |index: usize| arguments.args[index].to_array(arguments.number_rows);
        let (dividends, divisors) = (operand(0)?, operand(1)?);
        let results = match self {
            Self::Quotient => div(&dividends, &divisors)?,
            Self::Remainder => rem(&dividends, &divisors)?,
        };
        let divisors = cast(&divisors, &DataType::Float64)?;
        let mut divisors = divisors.as_primitive::<Float64Type>().values().iter().enumerate();
        if divisors.any(|(row, &divisor)| divisor == 0.0 && results.is_valid(row)) {
            return Err(ArrowError::DivideByZero.into());
        }
        Ok(ColumnarValue::Array(results))
    }
}
