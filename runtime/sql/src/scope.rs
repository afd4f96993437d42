//! From text to typed expressions.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_common::{DFSchema, ScalarValue, plan_err};
use datafusion_expr::utils::find_aggregate_exprs;
use datafusion_expr::{Expr, ExprSchemable, lit};
use datafusion_sql::planner::PlannerContext;
use datafusion_sql::sqlparser::ast::{self, SelectItem, WildcardAdditionalOptions};
use datafusion_sql::sqlparser::parser::Parser;
use millrace_formats::is_json;

use crate::catalog::translator;
use crate::error::Result;
use crate::expression::simplifier;
use crate::names::resolve_column;
use crate::resolve::resolve_names;
use crate::syntax::{default_name, parse, require_shallow};
use crate::{Expression, SqlError, json, operands, suggestion, type_name};

/// The values that SQL reads as `$NAME`.
pub type Parameters = BTreeMap<String, ScalarValue>;

/// The columns and parameters that a piece of SQL can see.
pub struct Scope<'a> {
    pub(crate) schema: Arc<DFSchema>,
    pub(crate) parameters: &'a Parameters,
}

impl<'a> Scope<'a> {
    /// The scope of SQL that reads rows of `schema`.
    pub fn new(schema: SchemaRef, parameters: &'a Parameters) -> Result<Self> {
        Ok(Self { schema: Arc::new(schema.try_into()?), parameters })
    }

    /// One expression.
    pub fn expression(&self, text: &str) -> Result<Expression> {
        self.finish(self.translate(&parse(text, Parser::parse_expr)?)?)
    }

    /// One expression that is true or false.
    pub fn condition(&self, text: &str) -> Result<Expression> {
        let condition = self.expression(text)?;
        match condition.data_type() {
            DataType::Boolean | DataType::Null => Ok(condition.cast(DataType::Boolean)),
            json if is_json(json) => Ok(condition.cast(DataType::Boolean)),
            other => Err(SqlError(format!(
                "a condition must be true or false, but this one is a {}; compare it to something",
                type_name(other)
            ))),
        }
    }

    /// A select list, whose columns have distinct names.
    pub fn list(&self, text: &str) -> Result<Vec<Expression>> {
        let items = self.translate_list(text)?.into_iter().map(|item| self.finish(item));
        let items = items.collect::<Result<Vec<_>>>()?;
        require_distinct_names(&items)?;
        Ok(items)
    }

    pub(crate) fn finish(&self, (tree, name): (Expr, String)) -> Result<Expression> {
        if let Some(aggregate) = find_aggregate_exprs([&tree]).first() {
            return Err(SqlError(format!(
                "`{}` needs many rows; put it under `compute` in an `aggregate` step",
                aggregate.human_display()
            )));
        }
        Expression::new(tree, name, &self.schema)
    }

    /// The coerced tree and the name of each item of a select list.
    pub(crate) fn translate_list(&self, text: &str) -> Result<Vec<(Expr, String)>> {
        self.translate_items(parse_list(text)?)
    }

    pub(crate) fn translate_items(&self, items: Vec<SelectItem>) -> Result<Vec<(Expr, String)>> {
        let mut trees = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(syntax) => trees.push(self.translate(&syntax)?),
                SelectItem::ExprWithAlias { expr, alias } => {
                    trees.push((self.translate(&expr)?.0, alias.value));
                }
                SelectItem::Wildcard(options) => {
                    let columns = expand_star(self.schema.as_arrow(), options)?.into_iter();
                    trees.extend(columns.map(|column| (column.tree.clone(), column.name().into())));
                }
                other => return Err(SqlError(format!("`{other}` is not supported here"))),
            }
        }
        Ok(trees)
    }

    pub(crate) fn translate(&self, written: &ast::Expr) -> Result<(Expr, String)> {
        require_shallow(written)?;
        let mut syntax = written.clone();
        resolve_names(&mut syntax, self.schema.as_arrow())?;
        let name = default_name(written, &syntax);
        let tree = translator().sql_to_expr(syntax, &self.schema, &mut PlannerContext::new())?;
        let tree = operands::keep_fractions_exact(tree, &self.schema)?;
        let tree = tree.transform_up(|node| self.bind(node))?.data;
        Ok((simplifier(&self.schema).coerce(tree, &self.schema)?, name))
    }

    fn bind(&self, mut node: Expr) -> datafusion_common::Result<Transformed<Expr>> {
        match &node {
            Expr::Placeholder(placeholder) => {
                let name = placeholder.id.trim_start_matches('$');
                match self.parameters.get(name) {
                    Some(value) => Ok(Transformed::yes(lit(value.clone()))),
                    None => plan_err!(
                        "`${name}` is not among the job's `parameters`{}",
                        suggestion(name, self.parameters.keys().map(String::as_str))
                    ),
                }
            }
            Expr::Unnest(_) => {
                plan_err!("`unnest` is a step of its own, as in `unnest: tags as tag`")
            }
            _ => {
                operands::adapt(&mut node, &self.schema);
                json::refuse_order(&node, &self.schema)?;
                let lowered =
                    json::lower_cast(&node, |operand| operand.get_type(&self.schema).ok());
                Ok(Transformed::yes(lowered.unwrap_or(node)))
            }
        }
    }
}

pub(crate) fn parse_list(text: &str) -> Result<Vec<SelectItem>> {
    parse(text, |parser| parser.parse_comma_separated(Parser::parse_select_item))
}

/// The columns of `*`, or of `* except (a, b)`.
fn expand_star(star: &Schema, mut options: WildcardAdditionalOptions) -> Result<Vec<Expression>> {
    let excepted =
        options.opt_except.take().into_iter().flat_map(|except| {
            std::iter::once(except.first_element).chain(except.additional_elements)
        });
    let excepted = excepted.map(|name| resolve_column(star, &name.value));
    let excepted = excepted.collect::<Result<Vec<_>>>()?;
    if options != WildcardAdditionalOptions::default() {
        return Err(SqlError(format!("`*{options}` is not supported; use `* except (...)`")));
    }
    let mut columns = Expression::columns(star);
    columns.retain(|column| !excepted.contains(&column.name()));
    Ok(columns)
}

pub(crate) fn require_distinct_names(columns: &[Expression]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match columns.iter().find(|column| !seen.insert(column.name())) {
        Some(twice) => Err(SqlError(format!(
            "two columns would be called `{}`; rename one with `as`",
            twice.name()
        ))),
        None => Ok(()),
    }
}
