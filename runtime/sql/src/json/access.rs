//! `doc->'key'`, `doc->0` and `doc->>'key'`.

use std::iter::zip;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use datafusion_common::{DFSchema, Result, plan_err};
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr};
use datafusion_expr::{Expr, ExprSchemable, GetFieldAccess, ScalarUDF, TypeSignature, lit};
use datafusion_sql::sqlparser::ast::BinaryOperator;
use millrace_formats::{is_json, json_column, json_elements, json_member, json_texts, json_type};

use crate::functions::define;
use crate::type_name;

static CHILD: LazyLock<Arc<ScalarUDF>> =
    LazyLock::new(|| define("json_get", TypeSignature::Any(2), json_type(), children));

/// The document and the key or index, if `expr` reads one child of a document.
pub(super) fn as_access(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let Expr::ScalarFunction(call) = expr else { return None };
    (call.func == *CHILD).then(|| (&call.args[0], &call.args[1]))
}

fn children(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (documents, steps) = (json_texts(&arguments[0]), &arguments[1]);
    let children: StringArray = if steps.data_type().is_integer() {
        let indices = cast(steps, &DataType::Int64)?;
        let rows = zip(&documents, indices.as_primitive::<Int64Type>());
        rows.map(|(document, index)| element(document?, index?)).collect()
    } else {
        let keys = cast(steps, &DataType::Utf8)?;
        let rows = zip(&documents, keys.as_string::<i32>());
        rows.map(|(document, key)| json_member(document?, key?)).collect()
    };
    Ok(json_column(children))
}

/// Elements count from 0, or from -1 at the end.
fn element(array: &str, index: i64) -> Option<&str> {
    let from_start = if index < 0 { index + json_elements(array).count() as i64 } else { index };
    json_elements(array).nth(usize::try_from(from_start).ok()?)?
}

#[derive(Debug)]
pub(crate) struct JsonPlanner;

impl ExprPlanner for JsonPlanner {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        Ok(PlannerResult::Planned(match expr.op {
            BinaryOperator::Arrow => child(expr.left, expr.right, schema)?,
            BinaryOperator::LongArrow => {
                datafusion_expr::cast(child(expr.left, expr.right, schema)?, DataType::Utf8)
            }
            _ => return Ok(PlannerResult::Original(expr)),
        }))
    }

    /// `doc.key`, `doc['key']` and `doc[0]` mean what the arrow does.
    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        if !is_json(&access.expr.get_type(schema)?) {
            return Ok(PlannerResult::Original(access));
        }
        let step = match access.field_access {
            GetFieldAccess::NamedStructField { name } => lit(name),
            GetFieldAccess::ListIndex { key } => *key,
            GetFieldAccess::ListRange { .. } => {
                return plan_err!("to slice JSON, cast it to `array<json>` first");
            }
        };
        child(access.expr, step, schema).map(PlannerResult::Planned)
    }
}

/// A `document` of another type, such as text, is cast to `json` first.
fn child(document: Expr, step: Expr, schema: &DFSchema) -> Result<Expr> {
    let step_type = step.get_type(schema)?;
    // A parameter has no type yet.
    if !(step_type.is_integer() || step_type.is_string() || step_type.is_null()) {
        return plan_err!("JSON is read by a 'key' or an index, not a {}", type_name(&step_type));
    }
    Ok(CHILD.call(vec![datafusion_expr::cast(document, json_type()), step]))
}
