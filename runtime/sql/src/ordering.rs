//! What rows are sorted by.

use arrow::compute::SortOptions;
use datafusion_sql::sqlparser::ast::OrderByExpr;
use datafusion_sql::sqlparser::parser::Parser;

use crate::error::Result;
use crate::syntax::parse;
use crate::{Expression, Scope, SqlError};

impl Scope<'_> {
    /// What would follow `order by`. Nulls come last unless it says otherwise, also with `desc`,
    /// so that they never fill a top ten.
    pub fn ordering(&self, text: &str) -> Result<Vec<(Expression, SortOptions)>> {
        let items =
            parse(text, |parser| parser.parse_comma_separated(Parser::parse_order_by_expr))?;
        items.iter().map(|item| self.sort_key(item)).collect()
    }

    pub(crate) fn sort_key(&self, item: &OrderByExpr) -> Result<(Expression, SortOptions)> {
        let by = self.finish(self.translate(&item.expr)?)?;
        if by.tree.as_literal().is_some() {
            return Err(SqlError(format!(
                "`{}` is the same for every row; name a column",
                item.expr
            )));
        }
        let descending = item.options.to_string().trim_start().starts_with("DESC");
        Ok((by, SortOptions { descending, nulls_first: item.options.nulls_first == Some(true) }))
    }
}
