//! The operation `filter`.

use arrow::datatypes::SchemaRef;
use millrace_operators::Filter;
use millrace_sql::{Expression, Program};

use super::Site;
use crate::draft::{Built, Demand, Names, Operation, indices_of, narrow};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, sql: &str, at: &At) -> Result<()> {
    let condition = at.check(site.scope()?.condition(sql))?;
    site.add_entry(Condition { condition, schema: site.schema.clone(), at: at.clone() }).map(drop)
}

pub(super) struct Condition {
    pub condition: Expression,
    pub schema: SchemaRef,
    pub at: At,
}

impl Operation for Condition {
    fn output(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self, wanted: &Names) -> Names {
        self.condition.reads().map(String::from).chain(wanted.iter().cloned()).collect()
    }

    fn build(&self, input: SchemaRef, demand: &Demand) -> Result<Built> {
        let output = narrow(&input, &demand.columns);
        let kept_columns = indices_of(&input, &demand.columns);
        let condition = self.at.check(Program::new(vec![self.condition.clone()], input))?;
        let built = Built::stateless(Filter { condition, kept_columns }, output);
        Ok(Built { is_pure: self.condition.is_pure(), ..built })
    }
}
