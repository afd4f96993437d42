//! Settles what the names in a syntax tree stand for.

use std::ops::ControlFlow;

use arrow::datatypes::Schema;
use datafusion_sql::sqlparser::ast::{
    AccessExpr, DateTimeField, Expr, ExtractSyntax, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, OneOrManyWithParens, Subscript, Value, VisitMut, VisitorMut,
};

use crate::SqlError;
use crate::error::Result;
use crate::names::resolve_column;
use crate::syntax::refuse_queries;

/// Functions such as `hour(at)`, and the part of a time that each extracts.
const TIME_PARTS: &[(&str, &str)] = &[
    ("year", "year"),
    ("quarter", "quarter"),
    ("month", "month"),
    ("week", "week"),
    ("day", "day"),
    ("dayofmonth", "day"),
    ("dayofweek", "dow"),
    ("dayofyear", "doy"),
    ("hour", "hour"),
    ("minute", "minute"),
    ("second", "second"),
];

/// Spells each column as `schema` does, and leaves only forms that DataFusion translates.
pub(crate) fn resolve_names(tree: &mut Expr, schema: &Schema) -> Result<()> {
    tree.visit(&mut Resolver { schema, variables: Vec::new() }).break_value().map_or(Ok(()), Err)
}

struct Resolver<'a> {
    schema: &'a Schema,
    /// The parameters of the enclosing lambdas, which hide columns.
    variables: Vec<String>,
}

impl VisitorMut for Resolver<'_> {
    type Break = SqlError;

    fn pre_visit_expr(&mut self, node: &mut Expr) -> ControlFlow<SqlError> {
        match refuse_queries(node).and_then(|()| self.enter(node)) {
            Ok(()) => ControlFlow::Continue(()),
            Err(error) => ControlFlow::Break(error),
        }
    }

    fn post_visit_expr(&mut self, node: &mut Expr) -> ControlFlow<SqlError> {
        if let Expr::Lambda(lambda) = node {
            self.variables.truncate(self.variables.len() - lambda.params.len());
        }
        ControlFlow::Continue(())
    }
}

impl Resolver<'_> {
    fn enter(&mut self, node: &mut Expr) -> Result<()> {
        match node {
            Expr::Lambda(lambda) => {
                let parameters = match &mut lambda.params {
                    OneOrManyWithParens::One(parameter) => std::slice::from_mut(parameter),
                    OneOrManyWithParens::Many(parameters) => parameters,
                };
                for parameter in parameters {
                    let name = parameter.name.value.clone();
                    parameter.name = variable(&name);
                    self.variables.push(name);
                }
            }
            Expr::Identifier(name) => {
                let is_quoted = name.quote_style == Some('"');
                let hint = if is_quoted { " (text takes 'single quotes')" } else { "" };
                *name = self.resolve(&name.value).map_err(|error| SqlError(error.0 + hint))?;
            }
            // As subscripts, fields are not taken for columns, nor their column for a table.
            Expr::CompoundIdentifier(path) => {
                let root = Box::new(Expr::Identifier(path[0].clone()));
                let access_chain = path[1..].iter().map(subscript).collect();
                *node = Expr::CompoundFieldAccess { root, access_chain };
            }
            Expr::CompoundFieldAccess { access_chain, .. } => {
                for access in access_chain {
                    if let AccessExpr::Dot(Expr::Identifier(field)) = access {
                        *access = subscript(field);
                    }
                }
            }
            // The parser takes a few bare words, such as `user`, for calls.
            Expr::Function(call) if call.args == FunctionArguments::None => {
                if let Ok(name) = self.resolve(&call.name.to_string()) {
                    *node = Expr::Identifier(name);
                }
            }
            Expr::Function(call) => {
                if let Some(extraction) = time_part(call) {
                    *node = extraction;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn resolve(&self, name: &str) -> Result<Ident> {
        if self.variables.iter().any(|variable| variable == name) {
            return Ok(variable(name));
        }
        Ok(Ident::with_quote('"', resolve_column(self.schema, name)?))
    }
}

/// DataFusion refuses a lambda's parameter that is called as a column is.
fn variable(name: &str) -> Ident {
    Ident::with_quote('"', format!("λ{name}"))
}

fn subscript(field: &Ident) -> AccessExpr {
    let index = Expr::value(Value::SingleQuotedString(field.value.clone()));
    AccessExpr::Subscript(Subscript::Index { index })
}

fn time_part(call: &Function) -> Option<Expr> {
    let name = call.name.to_string();
    let (_, part) = TIME_PARTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name))?;
    let FunctionArguments::List(list) = &call.args else { return None };
    let [FunctionArg::Unnamed(FunctionArgExpr::Expr(time))] = &list.args[..] else { return None };
    let field = DateTimeField::Custom(Ident::new(*part));
    Some(Expr::Extract { field, syntax: ExtractSyntax::From, expr: Box::new(time.clone()) })
}
