//! Takes a select list with `over` apart into calls that see earlier rows, and what is left.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, IntervalMonthDayNano, Schema, SchemaRef};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::{Expr, ExprSchemable, cast, when};
use datafusion_sql::sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
};
use datafusion_sql::sqlparser::ast::{SelectItem, WindowFrameBound, WindowFrameUnits, WindowType};
use datafusion_sql::sqlparser::parser::Parser;
use millrace_dataflow::HIDDEN;

use crate::error::Result;
use crate::lifting::Lifter;
use crate::scope::{parse_list, require_distinct_names};
use crate::syntax::{parse, require_shallow};
use crate::{Call, Expression, Pick, Scope, SqlError};

const MAX_PRECEDING: i64 = 1_000_000_000;
const DAY: i64 = 86_400_000_000_000;

/// The rows before the current one that a call sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preceding {
    /// So many.
    Rows(u64),
    /// Those that are at most so many nanoseconds older.
    Span(i64),
    /// All.
    Unbounded,
}

/// A select list with `over`.
#[derive(Clone, Debug)]
pub struct Over {
    /// What is evaluated for each row: the key of `partition by`, then the operands of the calls.
    pub per_row: Vec<Expression>,
    /// How many of those are the key.
    pub key_columns: usize,
    /// The calls, and the rows that each sees.
    pub calls: Vec<(Call, Preceding)>,
    /// The columns that hold the calls' values.
    pub values: SchemaRef,
    /// The step's columns, computed from the input's and those.
    pub results: Vec<Expression>,
}

impl Scope<'_> {
    /// The select list `text`, if it has a call with `over`. It may order rows only by one of
    /// `time_columns`, as that is the order which they have anyway.
    pub fn over(&self, text: &str, time_columns: &BTreeSet<String>) -> Result<Option<Over>> {
        let mut items = parse_list(text)?;
        let mut calls = Vec::new();
        items.iter_mut().try_for_each(|item| take_calls(item, &mut calls))?;
        let Some(first) = calls.first() else { return Ok(None) };

        let key = self.partition(first)?;
        let mut lifter = Lifter::new(&self.schema, &key, true)?;
        let (mut lifted, mut frames) = (Vec::new(), Vec::new());
        for call in &calls {
            if self.partition(call)? != key {
                let reason =
                    "all calls of one step need the same `partition by`; use a step for each";
                return Err(SqlError(reason.to_owned()));
            }
            self.require_order_of_time(window(call)?, time_columns)?;
            let (tree, frame) = self.lift_over(call, &mut lifter)?;
            frames.resize(lifter.calls.len(), frame);
            lifted.push(tree);
        }
        let values = Arc::new(Schema::new(lifter.value_fields().collect::<Vec<_>>()));
        let results = self.results(items, &lifted, &values)?;
        let Lifter { per_row, calls, .. } = lifter;
        let calls = calls.into_iter().zip(frames).collect();
        Ok(Some(Over { per_row, key_columns: key.len(), calls, values, results }))
    }

    fn partition(&self, call: &ast::Function) -> Result<Vec<Expression>> {
        let parts = window(call)?.partition_by.iter();
        parts.map(|part| Ok(self.finish(self.translate(part)?)?.named(""))).collect()
    }

    fn require_order_of_time(
        &self,
        window: &ast::WindowSpec,
        time_columns: &BTreeSet<String>,
    ) -> Result<()> {
        let is_time = |name: &str| time_columns.contains(name);
        for item in &window.order_by {
            let (by, options) = self.sort_key(item)?;
            if options.descending || !by.is_column() || !by.reads().all(is_time) {
                return Err(SqlError(format!(
                    "rows cannot be taken in the order of `{item}`, only in that of their source's \
                     `eventTime` or else as they come; remove `order by`"
                )));
            }
        }
        Ok(())
    }

    fn lift_over(&self, call: &ast::Function, lifter: &mut Lifter) -> Result<(Expr, Preceding)> {
        let frame = self.preceding(window(call)?)?;
        let plain = match &*call.name.to_string().to_lowercase() {
            "lag" => return self.lift_lag(call, lifter),
            "row_number" if operands(call).is_some_and(|operands| operands.is_empty()) => {
                let count = self.lift_plain(&parse("count(*)", Parser::parse_expr)?, lifter)?;
                return Ok((count, Preceding::Unbounded));
            }
            "lead" | "rank" | "dense_rank" | "ntile" | "percent_rank" | "cume_dist" => {
                return Err(SqlError(format!(
                    "`{}` needs rows that have not come yet; use `lag`, or `rank` in a `sort` step",
                    call.name
                )));
            }
            _ => ast::Function { over: None, ..call.clone() },
        };
        Ok((self.lift_plain(&ast::Expr::Function(plain), lifter)?, frame))
    }

    fn lift_plain(&self, call: &ast::Expr, lifter: &mut Lifter) -> Result<Expr> {
        match self.translate(call)?.0.unalias_nested().data {
            Expr::AggregateFunction(aggregate) => lifter.lift(&aggregate),
            _ => Err(SqlError(format!(
                "`over` goes with `lag`, `row_number` or an aggregate, not with `{call}`"
            ))),
        }
    }

    fn lift_lag(&self, call: &ast::Function, lifter: &mut Lifter) -> Result<(Expr, Preceding)> {
        let is_plain = call.filter.is_none() && call.null_treatment.is_none();
        let operands =
            operands(call).filter(|operands| is_plain && (1..=3).contains(&operands.len()));
        let operands = operands.ok_or(SqlError(
            "write `lag(value)`, `lag(value, rows)` or `lag(value, rows, default)`".to_owned(),
        ))?;
        let back = operands.get(1).map_or(Ok(1), |rows| self.rows(rows))?;
        let mut earlier = |value: Expr| {
            let first = datafusion_functions_aggregate::expr_fn::first_value(value, Vec::new());
            let Expr::AggregateFunction(first) = first else { unreachable!("it is an aggregate") };
            let column = lifter.lift(&first)?;
            let call = lifter.calls.last_mut().expect("just added");
            (call.pick, call.description) = (Some(Pick::Back(back)), "lag".to_owned());
            Ok::<_, SqlError>((column, call.value.clone()))
        };
        let (mut value, data_type) = earlier(self.finish(self.translate(operands[0])?)?.tree)?;
        if let Some(default) = operands.get(2) {
            // A null in the earlier row stays a null.
            let (exists, _) = earlier(datafusion_expr::lit(true))?;
            let default = cast(self.finish(self.translate(default)?)?.tree, data_type);
            value = when(exists.is_null(), default).otherwise(value)?;
        }
        Ok((value, Preceding::Rows(back)))
    }

    fn preceding(&self, window: &ast::WindowSpec) -> Result<Preceding> {
        let Some(frame) = &window.window_frame else { return Ok(Preceding::Unbounded) };
        let ends_here = matches!(frame.end_bound, None | Some(WindowFrameBound::CurrentRow));
        match (&frame.start_bound, frame.units) {
            (WindowFrameBound::Preceding(None), _) if ends_here => Ok(Preceding::Unbounded),
            (WindowFrameBound::Preceding(Some(rows)), WindowFrameUnits::Rows) if ends_here => {
                self.rows(rows).map(Preceding::Rows)
            }
            (WindowFrameBound::Preceding(Some(span)), WindowFrameUnits::Range) if ends_here => {
                self.span(span).map(Preceding::Span)
            }
            _ => Err(SqlError(
                "a frame ends at the current row; write `rows 4 preceding` or \
                 `range interval '1 minute' preceding`"
                    .to_owned(),
            )),
        }
    }

    fn constant(&self, written: &ast::Expr) -> Result<Option<ScalarValue>> {
        Ok(self.finish(self.translate(written)?)?.tree.as_literal().cloned())
    }

    fn rows(&self, written: &ast::Expr) -> Result<u64> {
        let rows = self.constant(written)?.filter(|rows| rows.data_type().is_integer());
        match rows.and_then(|rows| rows.cast_to(&DataType::Int64).ok()) {
            Some(ScalarValue::Int64(Some(rows @ 0..=MAX_PRECEDING))) => Ok(rows as u64),
            _ => Err(SqlError(format!(
                "`{written}` is not a whole number from 0 to {MAX_PRECEDING}"
            ))),
        }
    }

    fn span(&self, written: &ast::Expr) -> Result<i64> {
        match self.constant(written)? {
            Some(ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano {
                months: 0,
                days: days @ 0..=36_500,
                nanoseconds: nanoseconds @ 0..,
            }))) => Ok(nanoseconds.saturating_add(i64::from(days) * DAY)),
            _ => Err(SqlError(format!(
                "`{written}` is not an interval of a fixed length, such as `interval '1 minute'`"
            ))),
        }
    }

    /// Types `items`, in which a stand-in column has taken the place of each of `lifted`.
    fn results(
        &self,
        items: Vec<SelectItem>,
        lifted: &[Expr],
        values: &Schema,
    ) -> Result<Vec<Expression>> {
        let extended =
            |more: Vec<_>| Arc::new(Schema::new([self.schema.fields().to_vec(), more].concat()));
        let with_values = Arc::new(DFSchema::try_from(extended(values.fields().to_vec()))?);
        let field = |(index, tree): (usize, &Expr)| {
            Ok(Arc::new(Field::new(stand_in(index), tree.get_type(&with_values)?, true)))
        };
        let stand_ins = lifted.iter().enumerate().map(field).collect::<Result<_>>()?;
        let scope = Scope::new(extended(stand_ins), self.parameters)?;
        let finishing = Scope { schema: with_values.clone(), parameters: self.parameters };
        let mut results = Vec::new();
        for (tree, name) in scope.translate_items(items)? {
            let tree = tree.transform_up(|node| {
                let is_it =
                    |index: &usize| node.try_as_col().is_some_and(|c| c.name == stand_in(*index));
                let index = (0..lifted.len()).find(is_it);
                Ok(index
                    .map_or(Transformed::no(node), |index| Transformed::yes(lifted[index].clone())))
            })?;
            // `*` has taken the stand-ins too.
            if !name.starts_with(HIDDEN) {
                results.push(finishing.finish((tree.data, name))?);
            }
        }
        require_distinct_names(&results)?;
        Ok(results)
    }
}

fn stand_in(index: usize) -> String {
    format!("{HIDDEN}over {index}")
}

/// Moves the item's calls with `over` to `calls`, and leaves a stand-in column for each.
fn take_calls(item: &mut SelectItem, calls: &mut Vec<ast::Function>) -> Result<()> {
    let (mut expr, alias) = match &*item {
        SelectItem::UnnamedExpr(expr) => {
            (require_shallow(expr).map(|()| expr.clone())?, Ident::new(expr.to_string()))
        }
        SelectItem::ExprWithAlias { expr, alias } => {
            (require_shallow(expr).map(|()| expr.clone())?, alias.clone())
        }
        _ => return Ok(()),
    };
    let before = calls.len();
    let _: ControlFlow<()> = ast::visit_expressions_mut(&mut expr, |node| {
        if let ast::Expr::Function(call) = node
            && call.over.is_some()
        {
            calls.push(call.clone());
            *node = ast::Expr::Identifier(Ident::new(stand_in(calls.len() - 1)));
        }
        ControlFlow::Continue(())
    });
    if calls[before..].iter().any(|call| call.to_string().contains(HIDDEN)) {
        return Err(SqlError("one `over` cannot hold another; use a step for each".to_owned()));
    }
    if calls.len() > before {
        *item = SelectItem::ExprWithAlias { expr, alias };
    }
    Ok(())
}

fn window(call: &ast::Function) -> Result<&ast::WindowSpec> {
    match &call.over {
        Some(WindowType::WindowSpec(window)) if window.window_name.is_none() => Ok(window),
        _ => Err(SqlError("write the window out, as in `over (partition by device)`".to_owned())),
    }
}

/// The arguments of a call, if they are nothing but expressions.
fn operands(call: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let operands = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(operand)) => Some(operand),
        _ => None,
    });
    operands
        .collect::<Option<_>>()
        .filter(|_| list.clauses.is_empty() && list.duplicate_treatment.is_none())
}
