//! From text to syntax trees.

use std::ops::ControlFlow;

use arrow::datatypes::Schema;
use datafusion_sql::sqlparser::ast::{self, FunctionArguments, Ident, Visit, Visitor};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::Token;

use crate::SqlError;
use crate::error::Result;
use crate::names::resolve_column;

/// Bounds the size of a syntax tree, as even dropping one recurses.
const MAX_BYTES: usize = 64 * 1024;

/// Bounds the recursion of every later pass. A chain of `or` is as deep as it is long.
const MAX_DEPTH: usize = 256;

/// Parses the whole of `text` with `rule`.
pub(crate) fn parse<'a, T>(
    text: &str,
    rule: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
) -> Result<T> {
    if text.len() > MAX_BYTES {
        return Err(SqlError(format!("this SQL is longer than the limit of {MAX_BYTES} bytes")));
    }
    let mut parser = Parser::new(&GenericDialect {}).try_with_sql(text)?;
    let parsed = rule(&mut parser)?;
    match parser.peek_token() {
        end if end.token == Token::EOF => Ok(parsed),
        extra => Ok(parser.expected("the end", extra)?),
    }
}

/// Must come before anything else that walks `tree`.
pub(crate) fn require_shallow(tree: &ast::Expr) -> Result<()> {
    if tree.visit(&mut Depth(0)).is_break() {
        return Err(SqlError(format!(
            "this SQL is more than {MAX_DEPTH} operators deep; use `in (...)`, or several steps"
        )));
    }
    Ok(())
}

/// Spells each column as `schema` does, and refuses what only a query could hold.
pub(crate) fn resolve_columns(tree: &mut ast::Expr, schema: &Schema) -> Result<()> {
    let outcome = ast::visit_expressions_mut(tree, |node| match resolve_node(node, schema) {
        Ok(()) => ControlFlow::Continue(()),
        Err(error) => ControlFlow::Break(error),
    });
    outcome.break_value().map_or(Ok(()), Err)
}

fn resolve_node(node: &mut ast::Expr, schema: &Schema) -> Result<()> {
    let column = |name: &str| resolve_column(schema, name).map(|name| Ident::with_quote('"', name));
    match node {
        ast::Expr::Identifier(name) => {
            let hint =
                if name.quote_style == Some('"') { " (text takes 'single quotes')" } else { "" };
            *name = column(&name.value).map_err(|error| SqlError(error.0 + hint))?;
        }
        ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => {
            return Err(SqlError("an expression cannot hold a query".to_owned()));
        }
        ast::Expr::Function(call) if call.over.is_some() => {
            return Err(SqlError("`over` is not supported".to_owned()));
        }
        ast::Expr::CompoundIdentifier(path) => path[0] = column(&path[0].value)?,
        // The parser takes a few bare words, such as `user`, for calls.
        ast::Expr::Function(call) if call.args == FunctionArguments::None => {
            if let Ok(name) = column(&call.name.to_string()) {
                *node = ast::Expr::Identifier(name);
            }
        }
        _ => {}
    }
    Ok(())
}

/// The column name that an expression gets when it is given none.
pub(crate) fn default_name(written: &ast::Expr, resolved: &ast::Expr) -> String {
    match resolved {
        ast::Expr::Identifier(name) => name.value.clone(),
        ast::Expr::CompoundIdentifier(path) => path[path.len() - 1].value.clone(),
        _ => written.to_string(),
    }
}

struct Depth(usize);

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 += 1;
        if self.0 > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}
