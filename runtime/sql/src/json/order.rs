//! JSON values have no order. DataFusion would take that of their texts, in which 9 follows 10.

use datafusion_common::{DFSchema, Result, plan_err};
use datafusion_expr::Operator::{Gt, GtEq, Lt, LtEq};
use datafusion_expr::{BinaryExpr, Expr, ExprSchemable};
use millrace_formats::is_json;

/// Fails if `node` asks which of some JSON values is the greater.
pub(crate) fn refuse_order(node: &Expr, schema: &DFSchema) -> Result<()> {
    let ordered = match node {
        Expr::BinaryExpr(BinaryExpr { left, op: Lt | LtEq | Gt | GtEq, .. }) => Some(&**left),
        Expr::Between(between) => Some(&*between.expr),
        Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => {
            call.params.args.first()
        }
        Expr::ScalarFunction(call) if matches!(call.name(), "least" | "greatest") => {
            call.args.first()
        }
        _ => None,
    };
    if ordered.is_some_and(|operand| operand.get_type(schema).is_ok_and(|t| is_json(&t))) {
        return plan_err!("JSON values have no order; cast them, as in `doc->'n'::double`");
    }
    Ok(())
}
