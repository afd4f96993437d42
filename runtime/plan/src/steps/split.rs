//! The operation `split`: a projection that finds each row's case, and a filter for each output.

use millrace_crds as spec;
use millrace_dataflow::HIDDEN;
use millrace_sql::Expression;

use super::Site;
use super::filter::Condition;
use super::select::Projection;
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, split: &spec::Split, at: &At) -> Result<()> {
    let (scope, cases) = (site.scope()?, at.key("cases"));
    let condition = |(index, case): (usize, &spec::Case)| {
        cases.index(index).key("when").check(scope.condition(&case.when))
    };
    let conditions = split.cases.iter().enumerate().map(condition).collect::<Result<Vec<_>>>()?;
    if conditions.is_empty() {
        return Err(cases.error("give at least one case"));
    }
    let case = Expression::first_true(conditions).named(format!("{HIDDEN}case"));
    let columns = [Expression::columns(&site.schema), vec![case.clone()]].concat();
    let numbered = site.add_entry(Projection { columns, at: at.clone() })?;
    for number in 0..split.outputs().count() {
        let (condition, schema) = (case.has_given(number), site.schema.clone());
        site.add_behind(numbered, Condition { condition, schema, at: at.clone() });
    }
    Ok(())
}
