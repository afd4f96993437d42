//! Settles the types of operands where DataFusion's own choice would surprise.
//!
//! It reads `0.1` as a double and converts the other side, so that a `decimal` or `float` column
//! that holds 0.1 would not equal 0.1, and `price * 0.908` would not be exact.

use std::mem;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, Result, ScalarValue};
use datafusion_expr::expr::InList;
use datafusion_expr::{Between, BinaryExpr, Case, Expr, ExprSchemable, Operator, cast};

use crate::json;

/// A literal with more places stands for a measured or irrational number, not for a rate or price.
const MAX_EXACT_PLACES: i8 = 6;

/// A longer factor, such as π, would soon overflow a product of decimals.
const MAX_FACTOR_DIGITS: u8 = 12;

/// Functions whose result is one of their arguments, or holds them all.
const CHOOSING_FUNCTIONS: &[&str] =
    &["coalesce", "greatest", "least", "make_array", "nullif", "nvl"];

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
    let compare = |left: &mut Expr, right: &mut Expr| {
        json::adapt_operand(left, right, schema);
        json::adapt_operand(right, left, schema);
        unify(vec![left, right], schema);
    };
    match node {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            // A quotient is rarely exact, and a decimal one would keep only a few places.
            Operator::Divide => [left, right].into_iter().for_each(|e| make_inexact(e, schema)),
            Operator::Multiply if is_long_fraction(left) || is_long_fraction(right) => {}
            _ if is_comparison(*op) => compare(left, right),
            _ => unify(vec![left, right], schema),
        },
        Expr::AggregateFunction(call) if matches!(call.func.name(), "avg" | "median") => {
            call.params.args.iter_mut().for_each(|operand| make_inexact(operand, schema));
        }
        Expr::Between(Between { expr, low, high, .. }) => {
            compare(expr, low);
            compare(expr, high);
        }
        Expr::InList(InList { expr, list, .. }) => {
            list.iter_mut().for_each(|item| compare(expr, item));
        }
        Expr::Case(Case { when_then_expr, else_expr, .. }) => {
            let results = when_then_expr.iter_mut().map(|(_, result)| result).chain(else_expr);
            unify(results.map(Box::as_mut).collect(), schema);
        }
        Expr::ScalarFunction(call) if CHOOSING_FUNCTIONS.contains(&call.name()) => {
            unify(call.args.iter_mut().collect(), schema);
        }
        _ => {}
    }
}

/// Adapts numbers that will have one type. DataFusion would squeeze a double into a decimal.
fn unify(mut operands: Vec<&mut Expr>, schema: &DFSchema) {
    let types = |operands: &[&mut Expr]| -> Vec<_> {
        operands.iter().filter_map(|operand| operand.get_type(schema).ok()).collect()
    };
    let is_narrow = |t: &DataType| matches!(t, DataType::Float32 | DataType::Decimal128(..));
    let Some(narrow) = types(&operands).into_iter().find(is_narrow) else { return };
    operands.iter_mut().for_each(|operand| adapt_literal(operand, &narrow));
    if types(&operands).iter().any(DataType::is_floating) {
        operands.into_iter().for_each(|operand| make_inexact(operand, schema));
    }
}

fn make_inexact(operand: &mut Expr, schema: &DFSchema) {
    if operand.get_type(schema).is_ok_and(|data_type| data_type.is_decimal()) {
        *operand = cast(mem::take(operand), DataType::Float64);
    }
}

fn is_long_fraction(operand: &Expr) -> bool {
    matches!(operand, Expr::Literal(value @ ScalarValue::Float64(Some(_)), _)
        if !matches!(decimal(value), Some(ScalarValue::Decimal128(_, ..=MAX_FACTOR_DIGITS, _))))
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// Gives a literal such as `0.1` the type of the `float` or `decimal` that it meets.
fn adapt_literal(literal: &mut Expr, other: &DataType) {
    let Expr::Literal(value @ ScalarValue::Float64(Some(_)), _) = literal else { return };
    let adapted = match other {
        DataType::Float32 => {
            let float = value.to_string().parse().ok();
            float.filter(|float: &f32| float.is_finite()).map(ScalarValue::from)
        }
        DataType::Decimal128(..) => decimal(value),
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
