//! The operation `sample`.

use arrow::datatypes::SchemaRef;
use millrace_crds::AnyValue;
use millrace_operators::Sample;

use super::Site;
use crate::draft::{Built, Demand, Names, Operation, names_of};
use crate::error::{At, Result};
use crate::parameters::scalar_text;

pub(super) fn add(site: &mut Site, AnyValue(share): &AnyValue, at: &At) -> Result<()> {
    let share = site.bindings.text(&scalar_text(share, at)?, at)?.parse().ok();
    let share = share.filter(|share| (0.0..=1.0).contains(share));
    let share = share.ok_or_else(|| at.error("give the share of rows to keep, from 0 to 1"))?;
    let sample = Sample { share, salt: site.name.to_owned() };
    site.add_entry(Sampling { sample, schema: site.schema.clone() }).map(drop)
}

struct Sampling {
    sample: Sample,
    schema: SchemaRef,
}

impl Operation for Sampling {
    fn output(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Rows that differed only in a column that was left out would share one coin.
    fn reads(&self, _: &Names) -> Names {
        names_of(&self.schema)
    }

    fn needs_ranks(&self) -> bool {
        true
    }

    fn build(&self, input: SchemaRef, _: &Demand) -> Result<Built> {
        Ok(Built::stateless(self.sample.clone(), input))
    }
}
