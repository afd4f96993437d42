//! Takes `by` and `compute` apart into what happens per row, per group and per result.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{DFSchema, DataFusionError};
use datafusion_expr::{Expr, ident};

use crate::error::Result;
use crate::expression::simplifier;
use crate::lifting::Lifter;
use crate::scope::require_distinct_names;
use crate::{Call, Expression, Scope, SqlError, TIMESTAMP, schema_of, turn_fields, type_name};

/// The column that holds the first instant of a result's window.
pub const WINDOW_START: &str = "window_start";

/// The column that holds the first instant after a result's window.
pub const WINDOW_END: &str = "window_end";

/// The column that tells a window's last result from its early ones.
const FINAL: &str = "final";

/// What an aggregation must know of its windows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Framing {
    /// Whether results have a start and an end.
    pub has_bounds: bool,
    /// Whether there are early results.
    pub has_early_results: bool,
    /// Whether calls get a window's rows in order, and so need not sort them.
    pub rows_come_in_order: bool,
}

/// A typed `by` and `compute`.
#[derive(Clone, Debug)]
pub struct Aggregation {
    /// What is evaluated for each row: the key, then the operands of the calls. Besides the input
    /// it may read [`turn_fields`].
    pub per_row: Vec<Expression>,
    /// How many of those are the key.
    pub key_columns: usize,
    /// The aggregate functions.
    pub calls: Vec<Call>,
    /// A finished group: its key, the calls' values, and as far as the window has them its start,
    /// its end and whether it is final.
    pub group: SchemaRef,
    /// Whether windows give results before they close.
    pub has_early_results: bool,
    /// The step's columns, computed from a finished group.
    pub results: Vec<Expression>,
}

impl Aggregation {
    /// Its key and calls, as they stand in a signature.
    pub fn describe(&self) -> String {
        let calls: Vec<_> = self.calls.iter().map(|call| call.describe(&self.per_row)).collect();
        format!("by ({}) of {}", describe_all(&self.per_row[..self.key_columns]), calls.join(", "))
    }
}

/// Expressions and their types, as they stand in a signature.
pub fn describe_all(expressions: &[Expression]) -> String {
    let described = expressions.iter().map(|e| format!("{e} {}", type_name(e.data_type())));
    described.collect::<Vec<_>>().join(", ").replace(millrace_dataflow::HIDDEN, "")
}

/// Whether any of `expressions` needs [`turn_fields`].
pub fn reads_turns(expressions: &[Expression]) -> bool {
    let [time, _] = turn_fields();
    expressions.iter().flat_map(Expression::reads).any(|name| name == time.name())
}

impl Scope<'_> {
    /// The aggregation that computes the select list `compute` for each `key`.
    pub fn aggregation(
        &self,
        key: &[Expression],
        compute: &str,
        framing: Framing,
    ) -> Result<Aggregation> {
        let mut window = Vec::new();
        if framing.has_bounds {
            window.extend([WINDOW_START, WINDOW_END].map(|name| Field::new(name, TIMESTAMP, true)));
        }
        window
            .extend(framing.has_early_results.then(|| Field::new(FINAL, DataType::Boolean, true)));
        let key_fields: Vec<_> = schema_of(key).fields().iter().map(|f| (**f).clone()).collect();
        let mut visible = self.schema.as_arrow().fields().to_vec();
        visible.extend(key_fields.iter().chain(&window).cloned().map(Arc::new));
        let mut seen = std::collections::HashSet::new();
        visible.retain(|field| seen.insert(field.name().clone()));
        let scope = Scope::new(Arc::new(Schema::new(visible)), self.parameters)?;

        let lifter = Lifter::new(&self.schema, key, framing.rows_come_in_order)?;
        let mut splitter =
            Splitter { input: &self.schema, visible: &scope.schema, key, window: &window, lifter };
        let computed = scope.translate_list(compute)?.into_iter();
        let computed = computed.map(|(tree, name)| Ok((splitter.split(tree)?, name)));
        let computed = computed.collect::<Result<Vec<_>>>()?;
        let lifter = splitter.lifter;

        let mut results: Vec<_> =
            key_fields.iter().chain(&window).map(Expression::column).collect();
        require_distinct_names(&results)?;
        let group = key_fields.into_iter().chain(lifter.value_fields()).chain(window);
        let group = Arc::new(Schema::new(group.collect::<Vec<_>>()));
        let group_schema = Arc::new(DFSchema::try_from(group.clone())?);
        for (index, (tree, name)) in computed.into_iter().enumerate() {
            results.insert(key.len() + index, Expression::new(tree, name, &group_schema)?);
        }
        require_distinct_names(&results)?;
        let Lifter { per_row, calls, .. } = lifter;
        Ok(Aggregation {
            per_row,
            key_columns: key.len(),
            calls,
            group,
            has_early_results: framing.has_early_results,
            results,
        })
    }
}

/// Rewrites result expressions to read a finished group.
struct Splitter<'a> {
    input: &'a Arc<DFSchema>,
    visible: &'a Arc<DFSchema>,
    key: &'a [Expression],
    window: &'a [Field],
    lifter: Lifter,
}

impl Splitter<'_> {
    fn split(&mut self, tree: Expr) -> Result<Expr> {
        let rewritten = tree.unalias_nested().data.transform_down(|node| {
            Ok(match self.lift(&node).map_err(|error| DataFusionError::Plan(error.0))? {
                Some(lifted) => Transformed::new(lifted, true, TreeNodeRecursion::Jump),
                None => Transformed::no(node),
            })
        });
        Ok(rewritten?.data)
    }

    fn lift(&mut self, node: &Expr) -> Result<Option<Expr>> {
        if let Expr::AggregateFunction(call) = node {
            return self.lifter.lift(call).map(Some);
        }
        let simplified = simplifier(self.visible).simplify(node.clone()).ok();
        if let Some(key) = self.key.iter().find(|key| Some(&key.tree) == simplified.as_ref()) {
            return Ok(Some(ident(key.name())));
        }
        let Expr::Column(column) = node else { return Ok(None) };
        let name = column.name();
        let is_hidden = self.input.has_column_with_unqualified_name(name);
        let is_key = !is_hidden && self.key.iter().any(|key| key.name() == name);
        if is_key || self.window.iter().any(|field| field.name() == name) {
            return Ok(None);
        }
        Err(SqlError(format!(
            "`{name}` has a value for each row, not one for the group; add it to `by`, or put it \
             in an aggregate such as `max({name})`"
        )))
    }
}
