//! Gives a literal such as `0.1` the type of what it meets.
//!
//! DataFusion reads it as a double and converts the other side, so that a `decimal` or `float`
//! column that holds 0.1 would not equal 0.1.

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::{Between, BinaryExpr, Expr, ExprSchemable, Operator, expr::InList};

/// Adapts the literals that are operands of `node`, before types are coerced.
pub(crate) fn adapt_operands(node: &mut Expr, schema: &DFSchema) {
    let adapt = |literal: &mut Expr, other: &Expr| {
        if let Expr::Literal(value @ ScalarValue::Float64(Some(_)), _) = literal
            && let Ok(data_type) = other.get_type(schema)
            && let Some(adapted) = like(value, &data_type)
        {
            *value = adapted;
        }
    };
    match node {
        // A quotient is rarely exact, and a decimal one would keep only a few places.
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if *op != Operator::Divide => {
            adapt(left, right);
            adapt(right, left);
        }
        Expr::Between(Between { expr, low, high, .. }) => {
            adapt(low, expr);
            adapt(high, expr);
        }
        Expr::InList(InList { expr, list, .. }) => {
            list.iter_mut().for_each(|item| adapt(item, expr));
        }
        _ => {}
    }
}

fn like(double: &ScalarValue, other: &DataType) -> Option<ScalarValue> {
    // The shortest text that gives this double, which is what the user wrote.
    let text = double.to_string();
    match other {
        DataType::Float32 => {
            text.parse().ok().filter(|float: &f32| float.is_finite()).map(ScalarValue::from)
        }
        DataType::Decimal128(..) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            let digits = u8::try_from(whole.trim_start_matches('-').len() + fraction.len()).ok();
            let precision = digits.filter(|&digits| digits <= DECIMAL128_MAX_PRECISION)?;
            let unscaled = format!("{whole}{fraction}").parse().ok()?;
            Some(ScalarValue::Decimal128(Some(unscaled), precision, fraction.len() as i8))
        }
        _ => None,
    }
}
