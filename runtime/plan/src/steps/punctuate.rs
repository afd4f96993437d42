//! The operation `punctuate`.

use arrow::datatypes::SchemaRef;
use millrace_crds::{self as spec, MarkerPosition};
use millrace_operators::Punctuate;
use millrace_sql::{Expression, Program};

use super::Site;
use crate::draft::{Built, Demand, Names, Operation};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, punctuate: &spec::Punctuate, at: &At) -> Result<()> {
    let at = at.key("when");
    let condition = at.check(site.scope()?.condition(&punctuate.when))?;
    let (position, schema) = (punctuate.position.unwrap_or_default(), site.schema.clone());
    let marking = site.add_entry(Marking { condition, position, schema, at })?;
    site.lineage.markers.insert(marking.node);
    Ok(())
}

struct Marking {
    condition: Expression,
    position: MarkerPosition,
    schema: SchemaRef,
    at: At,
}

impl Operation for Marking {
    fn output(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self, wanted: &Names) -> Names {
        wanted | &self.condition.reads().map(String::from).collect()
    }

    fn build(&self, input: SchemaRef, _: &Demand) -> Result<Built> {
        let punctuate = Punctuate {
            condition: self.at.check(Program::new(vec![self.condition.clone()], input.clone()))?,
            marks_before: self.position == MarkerPosition::Before,
            keeps_row: self.position != MarkerPosition::Replace,
        };
        Ok(Built::stateless(punctuate, input))
    }
}
