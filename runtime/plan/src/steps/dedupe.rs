//! The operation `dedupe`.

use std::time::Duration;

use arrow::datatypes::SchemaRef;
use millrace_crds as spec;
use millrace_dataflow::Flow;
use millrace_operators::{Dedupe, Order};
use millrace_sql::{Expression, describe_all};

use super::{Site, routing};
use crate::draft::{Built, Demand, Names, Operation, describe};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, dedupe: &spec::Dedupe, at: &At) -> Result<()> {
    let key = match &dedupe.by {
        Some(by) => site.key(Some(by), at)?,
        None => Expression::columns(&site.schema),
    };
    let within = match site.bindings.text(&dedupe.within, &at.key("within"))?.trim() {
        "forever" => None,
        _ => Some(site.bindings.span(&dedupe.within, &at.key("within"))?),
    };
    let (inputs, place) = (routing::by_own_key(site, &key)?, site.place_for(&key));
    let (order, schema) = (site.lineage.order(), site.schema.clone());
    site.add_node(Deduping { key, within, order, schema }, place, inputs);
    Ok(())
}

struct Deduping {
    key: Vec<Expression>,
    within: Option<Duration>,
    order: Order,
    schema: SchemaRef,
}

impl Operation for Deduping {
    fn output(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self, wanted: &Names) -> Names {
        wanted | &routing::key_names(&self.key)
    }

    fn needs_time(&self) -> bool {
        true
    }

    fn needs_ranks(&self) -> bool {
        self.order != Order::Arrival
    }

    fn flow(&self) -> Flow {
        self.order.flow()
    }

    fn build(&self, input: SchemaRef, _: &Demand) -> Result<Built> {
        let mut signature = format!("dedupe by ({})", describe_all(&self.key));
        if self.order != Order::Arrival {
            signature += &format!(" of ({})", describe(&input));
        }
        let (key_columns, within, order) = (self.key.len(), self.within, self.order);
        let dedupe = Dedupe { input, key_columns, within, order };
        let output = dedupe.output();
        Ok(Built::stateful(dedupe, output, signature))
    }
}
