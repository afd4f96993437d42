//! The source `generate`: a counter, and the columns that are computed from it.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use millrace_connectors::SequenceSource;
use millrace_crds as spec;
use millrace_operators::Select;

use super::event_time::Clock;
use crate::draft::{Built, Demand, Names, Operation, names_of};
use crate::error::{At, Result};
use crate::steps::Site;
use crate::steps::select::Projection;

pub(super) fn add(
    site: &mut Site,
    source: &spec::Source,
    generate: &spec::Generate,
    at: &At,
) -> Result<()> {
    let rest = spec::Source { generate: None, event_time: None, ..source.clone() };
    if rest != spec::Source::default() {
        return Err(at.error(
            "`generate` takes its columns from `select`; remove `schema`, `format`, `csv` and \
             `metadata`",
        ));
    }
    let (bindings, settings) = (site.bindings, at.key("generate"));
    let count = generate.count.as_ref();
    let count = count.map(|count| bindings.count(count, 0..=i64::MAX, &settings.key("count")));
    let every = generate.every.as_ref().map(|span| bindings.period(span, &settings.key("every")));
    let counter =
        SequenceSource::new(count.transpose()?.map(i64::unsigned_abs), every.transpose()?);

    let select = generate.select.as_deref().unwrap_or("*");
    let columns = bindings.scope(&SequenceSource::schema(), at)?.list(select);
    let select_at = settings.key("select");
    let projection = Projection { columns: select_at.check(columns)?, at: select_at };
    let clock = Clock::new(site, source, &projection.output(), at)?;
    let generated = Generated { counter: Arc::new(counter), projection, clock };
    site.add_node(generated, site.place.clone(), Vec::new());
    Ok(())
}

struct Generated {
    counter: Arc<SequenceSource>,
    projection: Projection,
    clock: Option<Clock>,
}

impl Operation for Generated {
    fn output(&self) -> SchemaRef {
        self.projection.output()
    }

    fn reads(&self, _: &Names) -> Names {
        Names::new()
    }

    fn build(&self, _: SchemaRef, demand: &Demand) -> Result<Built> {
        let output = self.output();
        let select = Select(self.projection.program(SequenceSource::schema(), &names_of(&output))?);
        let (counter, clock) = (self.counter.clone(), self.clock.as_ref());
        super::built("generate", counter, vec![Arc::new(select)], output, clock, demand)
    }
}
