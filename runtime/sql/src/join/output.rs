//! The columns that a join gives.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion_expr::{ident, when};
use datafusion_sql::sqlparser::ast::SelectItem;

use super::{Matching, PairScope, SideColumns};
use crate::error::Result;
use crate::scope::{parse_list, require_distinct_names};
use crate::{Expression, Scope, schema_of};

/// What a join's `select` can see.
pub struct JoinOutput<'a> {
    /// The left side and the right one.
    pub sides: &'a [SideColumns; 2],
    /// The join's own columns, such as `window_start`. They hide the sides' bare names.
    pub added: &'a Schema,
    /// How the sides are matched.
    pub matching: &'a Matching,
    /// Whether right rows are given without a partner too.
    pub is_right_outer: bool,
}

impl JoinOutput<'_> {
    /// A select list, whose columns have distinct names.
    pub fn list(&self, text: &str, job: &Scope) -> Result<Vec<Expression>> {
        let scope = PairScope::new(self.sides, self.added, job.parameters)?;
        let mut columns = Vec::new();
        for item in parse_list(text)? {
            let (star, options) = match item {
                SelectItem::Wildcard(options) => (self.star(&scope)?, options),
                SelectItem::QualifiedWildcard(side, options) => {
                    let written = side.to_string().replace('"', "");
                    (star_of(scope.side_called(written.trim_end_matches(".*"))?), options)
                }
                item => {
                    columns.push(scope.item(item)?);
                    continue;
                }
            };
            require_distinct_names(&star)?;
            let item = vec![SelectItem::Wildcard(options)];
            let kept = Scope::new(schema_of(&star), job.parameters)?.translate_items(item)?;
            columns
                .extend(star.into_iter().filter(|c| kept.iter().any(|(_, name)| name == c.name())));
        }
        require_distinct_names(&columns)?;
        Ok(columns)
    }

    /// Every column. Of two with one name, the right one is `SIDE_NAME`, unless they are the key.
    fn star(&self, scope: &PairScope) -> Result<Vec<Expression>> {
        let [left, right] = self.sides;
        let is_hidden = |column: &Expression| self.added.column_with_name(column.name()).is_some();
        let mut columns = Vec::new();
        for column in star_of(left).into_iter().filter(|column| !is_hidden(column)) {
            let name = column.name();
            if self.is_right_outer && self.matching.equates(name) {
                let [own, other] = [left, right].map(|side| ident(side.qualify(name)));
                let either = when(own.clone().is_null(), other).otherwise(own)?;
                columns.push(scope.all.finish((either, name.to_owned()))?);
            } else {
                columns.push(column);
            }
        }
        for column in star_of(right).into_iter().filter(|column| !is_hidden(column)) {
            if !left.has(column.name()) {
                columns.push(column);
            } else if !self.matching.equates(column.name()) {
                let name = format!("{}_{}", right.name.replace('-', "_"), column.name());
                columns.push(column.named(name));
            }
        }
        Ok([columns, Expression::columns(self.added)].concat())
    }
}

fn star_of(side: &SideColumns) -> Vec<Expression> {
    let column =
        |field: &Arc<Field>| Expression::column(&side.qualified(field)).named(field.name());
    side.schema.fields().iter().map(column).collect()
}
