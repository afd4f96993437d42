//! `map[key]` for a key of any type, constant or not. DataFusion's takes only constants.

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, Result};
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawFieldAccessExpr};
use datafusion_expr::{ExprSchemable, GetFieldAccess, lit};
use datafusion_functions_nested::expr_fn::{array_element, map_extract};

#[derive(Debug)]
pub(crate) struct MapPlanner;

impl ExprPlanner for MapPlanner {
    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        Ok(match (access.expr.get_type(schema)?, access.field_access) {
            (DataType::Map(..), GetFieldAccess::ListIndex { key }) => {
                PlannerResult::Planned(array_element(map_extract(access.expr, *key), lit(1_i64)))
            }
            (_, field_access) => {
                PlannerResult::Original(RawFieldAccessExpr { field_access, expr: access.expr })
            }
        })
    }
}
