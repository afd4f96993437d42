//! The operation `select`.

use arrow::datatypes::SchemaRef;
use millrace_operators::Select;
use millrace_sql::{Expression, Program, schema_of};

use super::Site;
use crate::draft::{Built, Demand, Names, Operation};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, sql: &str, at: &At) -> Result<()> {
    if let Some(over) = at.check(site.scope()?.over(sql, &site.lineage.time_columns))? {
        return super::over::add(site, over, at);
    }
    let columns = at.check(site.scope()?.list(sql))?;
    site.lineage.project(&columns);
    site.add_entry(Projection { columns, at: at.clone() }).map(drop)
}

pub(super) struct Projection {
    pub columns: Vec<Expression>,
    pub at: At,
}

impl Projection {
    /// A computed column is kept even if nothing reads it, since it may reject its row.
    fn kept(&self, wanted: &Names) -> impl Iterator<Item = &Expression> {
        self.columns.iter().filter(|column| !column.is_column() || wanted.contains(column.name()))
    }

    pub fn program(&self, input: SchemaRef, wanted: &Names) -> Result<Program> {
        self.at.check(Program::new(self.kept(wanted).cloned().collect(), input))
    }
}

impl Operation for Projection {
    fn output(&self) -> SchemaRef {
        schema_of(&self.columns)
    }

    fn reads(&self, wanted: &Names) -> Names {
        self.kept(wanted).flat_map(Expression::reads).map(String::from).collect()
    }

    fn build(&self, input: SchemaRef, demand: &Demand) -> Result<Built> {
        let program = self.program(input, &demand.columns)?;
        let output = program.output();
        let is_pure = self.kept(&demand.columns).all(Expression::is_pure);
        Ok(Built { is_pure, ..Built::stateless(Select(program), output) })
    }
}
