//! From text to syntax trees.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::BinaryOperator::{Arrow, LongArrow};
use datafusion_sql::sqlparser::ast::{self, Visit, Visitor};
use datafusion_sql::sqlparser::parser::{Parser, ParserError};
use datafusion_sql::sqlparser::tokenizer::Token;

use crate::SqlError;
use crate::dialect::Millrace;
use crate::error::Result;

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
    let mut parser = Parser::new(&Millrace).try_with_sql(text)?;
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

/// The column name that an expression gets when it is given none.
pub(crate) fn default_name(written: &ast::Expr, resolved: &ast::Expr) -> String {
    match (written, resolved) {
        (_, ast::Expr::Identifier(name)) => name.value.clone(),
        (ast::Expr::CompoundIdentifier(path), _) => path[path.len() - 1].value.clone(),
        (ast::Expr::BinaryOp { op: Arrow | LongArrow, right, .. }, _)
            if let ast::Expr::Value(key) = &**right
                && let ast::Value::SingleQuotedString(key) = &key.value =>
        {
            key.clone()
        }
        _ => written.to_string(),
    }
}

/// Refuses what only a query could hold.
pub(crate) fn refuse_queries(node: &ast::Expr) -> Result<()> {
    let reason = match node {
        ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => {
            "an expression cannot hold a query"
        }
        ast::Expr::Function(call) if call.over.is_some() => {
            "`over` belongs in a `select` step; give the result a name there, and use that here"
        }
        _ => return Ok(()),
    };
    Err(SqlError(reason.to_owned()))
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
