//! Settles the types of operands where DataFusion's own choice would surprise.
//!
//! It reads `0.1` as a double and converts the other side, so that a `decimal` or `float` column
//! that holds 0.1 would not equal 0.1, and `price * 0.908` would not be exact.

use std::mem;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, Result, ScalarValue};
use datafusion_expr::expr::InList;
use datafusion_expr::{Between, BinaryExpr, Expr, ExprSchemable, Operator, cast};

use crate::json;

/// A literal with more places stands for a measured or irrational number, not for a rate or price.
const MAX_EXACT_PLACES: i8 = 6;

/// Makes a short fraction a decimal where an integer is multiplied by it, or added to it. This
/// comes before parameters are bound, so that no type depends on the value of one.
pub(crate) fn keep_fractions_exact(tree: Expr, schema: &DFSchema) -> Result<Expr> {
    let adapt = |literal: &mut Expr, other: &Expr| {
        if let Expr::Literal(value @ ScalarValue::Float64(Some(_)), _) = literal
            && other.get_type(schema).is_ok_and(|data_type| data_type.is_integer())
            && let Some(exact @ ScalarValue::Decimal128(_, _, 1..=MAX_EXACT_PLACES)) =
                decimal(value)
        {
            *value = exact;
        }
    };
    let adapted = tree.transform_up(|mut node| {
        if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &mut node
            && matches!(op, Operator::Multiply | Operator::Plus | Operator::Minus)
        {
            adapt(left, right);
            adapt(right, left);
        }
        Ok(Transformed::yes(node))
    });
    Ok(adapted?.data)
}

/// Adapts the operands of `node` to each other, before types are coerced.
pub(crate) fn adapt(node: &mut Expr, schema: &DFSchema) {
    let combine = |left: &mut Expr, right: &mut Expr| {
        adapt_literal(left, right, schema);
        adapt_literal(right, left, schema);
    };
    let compare = |left: &mut Expr, right: &mut Expr| {
        json::adapt_operand(left, right, schema);
        json::adapt_operand(right, left, schema);
        combine(left, right);
    };
    // A quotient is rarely exact, and a decimal one would keep only a few places.
    let divide = |operand: &mut Expr| {
        if operand.get_type(schema).is_ok_and(|data_type| data_type.is_decimal()) {
            *operand = cast(mem::take(operand), DataType::Float64);
        }
    };
    match node {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) => {
            divide(left);
            divide(right);
        }
        Expr::AggregateFunction(call) if call.func.name() == "avg" => {
            call.params.args.iter_mut().for_each(divide);
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => {
            compare(left, right);
        }
        Expr::BinaryExpr(BinaryExpr { left, right, .. }) => combine(left, right),
        Expr::Between(Between { expr, low, high, .. }) => {
            compare(expr, low);
            compare(expr, high);
        }
        Expr::InList(InList { expr, list, .. }) => {
            list.iter_mut().for_each(|item| compare(expr, item));
        }
        _ => {}
    }
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// Gives a literal such as `0.1` the type of the `float` or `decimal` that it meets.
fn adapt_literal(literal: &mut Expr, other: &Expr, schema: &DFSchema) {
    let Expr::Literal(value @ ScalarValue::Float64(Some(_)), _) = literal else { return };
    let adapted = match other.get_type(schema) {
        Ok(DataType::Float32) => {
            let float = value.to_string().parse().ok();
            float.filter(|float: &f32| float.is_finite()).map(ScalarValue::from)
        }
        Ok(DataType::Decimal128(..)) => decimal(value),
        _ => None,
    };
    if let Some(adapted) = adapted {
        *value = adapted;
    }
}

fn decimal(double: &ScalarValue) -> Option<ScalarValue> {
    // The shortest text that gives this double, which is what the user wrote.
    let text = double.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let digits = u8::try_from(whole.trim_start_matches('-').len() + fraction.len()).ok();
    let precision = digits.filter(|&digits| digits <= DECIMAL128_MAX_PRECISION)?;
    let unscaled = format!("{whole}{fraction}").parse().ok()?;
    Some(ScalarValue::Decimal128(Some(unscaled), precision, fraction.len() as i8))
}
