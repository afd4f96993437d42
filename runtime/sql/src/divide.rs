//! Floating-point division that fails on zero, as integer division does.
//!
//! IEEE's infinity would reach a JSON sink as null, and the row would be wrong without a trace.

use std::sync::LazyLock;

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::compute::kernels::numeric::{div, rem};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use datafusion_common::{DFSchema, Result};
use datafusion_expr::{BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator};
use datafusion_expr::{ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

static TWO_OPERANDS: LazyLock<Signature> =
    LazyLock::new(|| Signature::any(2, Volatility::Immutable));

#[derive(Debug, PartialEq, Eq, Hash)]
enum Checked {
    Quotient,
    Remainder,
}

/// The checked form of `expr`, if it divides floating-point numbers.
pub(crate) fn checked(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
    let function = match op {
        Operator::Divide => Checked::Quotient,
        Operator::Modulo => Checked::Remainder,
        _ => return None,
    };
    let is_floating = right.get_type(schema).is_ok_and(|divisor| divisor.is_floating())
        && left.get_type(schema).is_ok_and(|dividend| dividend.is_floating());
    is_floating.then(|| ScalarUDF::from(function).call(vec![*left.clone(), *right.clone()]))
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
