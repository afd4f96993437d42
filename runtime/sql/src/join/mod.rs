//! SQL that sees the two sides of a join. The columns of a pair are called `SIDE.COLUMN`.
//!
//! Wherever a [`Scope`] is taken as `job`, it gives the parameters.

mod matching;
mod output;
mod scope;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion_expr::Expr;

pub use self::matching::{Matching, Screening};
pub use self::output::JoinOutput;
use self::scope::PairScope;
use crate::error::Result;
use crate::{Expression, Scope};

/// One input of a join, as its SQL sees it.
#[derive(Clone)]
pub struct SideColumns {
    /// What stands before the dot.
    pub name: String,
    /// Its columns.
    pub schema: SchemaRef,
}

impl SideColumns {
    /// What a pair calls one of this side's columns.
    pub fn qualify(&self, column: &str) -> String {
        format!("{}.{column}", self.name)
    }

    /// One of this side's columns as it stands in a pair.
    pub fn qualified(&self, column: &Field) -> Field {
        Field::new(self.qualify(column.name()), column.data_type().clone(), true)
    }

    /// The column of this side that a pair calls `qualified`.
    pub fn unqualify<'a>(&self, qualified: &'a str) -> Option<&'a str> {
        let column = qualified.strip_prefix(&self.name)?.strip_prefix('.')?;
        self.has(column).then_some(column)
    }

    /// A condition on this side alone, whose columns may be written with or without its name.
    pub fn condition(&self, text: &str, job: &Scope) -> Result<Expression> {
        let scope = PairScope::new(std::slice::from_ref(self), &Schema::empty(), job.parameters)?;
        scope.on_side(self, scope.condition(text)?)
    }

    fn has(&self, column: &str) -> bool {
        self.schema.column_with_name(column).is_some()
    }

    /// Whether `tree` gives the same for every pair that a row of this side is in.
    fn decides(&self, tree: &Expr) -> bool {
        let columns = tree.column_refs();
        let is_own = columns.iter().all(|column| self.unqualify(column.name()).is_some());
        is_own && !columns.is_empty() && !tree.is_volatile()
    }
}
