//! The operators `barrier` and `pair`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use millrace_crds::Count;
use millrace_dataflow::Inlet;
use millrace_operators::{Meeting, Order, Rendezvous};
use millrace_sql::Expression;
use serde::Deserialize;

use super::Call;
use super::blueprint::{Blueprint, Entrance};
use super::room::{WhenFull, room};
use crate::error::Result;
use crate::steps::stream::{Lineage, Stream, united_schema};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Settings {
    by: Option<String>,
    max_waiting: Option<Count>,
    when_full: Option<WhenFull>,
}

pub(super) fn barrier(call: &Call) -> Result<Blueprint> {
    let (settings, inputs) = (call.settings()?, &call.site.streams);
    let keys = keys(call, &settings)?;
    let (columns, fields) = combined_columns(inputs, &keys[0]);
    let mut names = HashSet::new();
    if let Some(twice) = fields.iter().find(|field| !names.insert(field.name())) {
        return Err(call.site.at.key("from").error(format!(
            "two columns would be called `{}`; rename one with a `select`",
            twice.name()
        )));
    }
    design(call, settings, &keys, Meeting::Combined(columns), Schema::new(fields).into())
}

pub(super) fn pair(call: &Call) -> Result<Blueprint> {
    let settings = call.settings()?;
    let keys = keys(call, &settings)?;
    let schema = united_schema(&call.site.streams, &call.site.at.key("from"))?;
    design(call, settings, &keys, Meeting::Successive, schema)
}

/// The key in each input.
fn keys(call: &Call, settings: &Settings) -> Result<Vec<Vec<Expression>>> {
    let inputs = &call.site.streams;
    if inputs.len() < 2 {
        return call.misfed("two or more inputs");
    }
    let key = |input| match &settings.by {
        Some(by) => call.sql("by", input, |scope| scope.list(by)),
        None => Ok(Vec::new()),
    };
    let keys = inputs.iter().map(key).collect::<Result<Vec<_>>>()?;
    for (input, key) in inputs.iter().zip(&keys) {
        call.require_same_key("by", [(&inputs[0], &keys[0]), (input, key)])?;
    }
    Ok(keys)
}

/// Where each column of a barrier's output stands in its inlet, and what it is called.
fn combined_columns(inputs: &[Stream], key: &[Expression]) -> (Vec<(Inlet, usize)>, Vec<Field>) {
    let is_key = |name: &str| key.iter().any(|part| part.is_column() && part.reads().eq([name]));
    let is_ambiguous = |name: &str| {
        inputs.iter().filter(|input| input.schema.column_with_name(name).is_some()).count() > 1
    };
    let mut columns = Vec::new();
    for (inlet, input) in inputs.iter().enumerate() {
        for (index, field) in input.schema.fields().iter().enumerate() {
            let name = match field.name() {
                name if is_key(name) && inlet > 0 => continue,
                name if is_key(name) || !is_ambiguous(name) => name.clone(),
                name => format!("{}_{name}", input.alias.replace(['.', '-'], "_")),
            };
            let field = Field::new(name, field.data_type().clone(), true);
            columns.push(((inlet, key.len() + index), field));
        }
    }
    columns.into_iter().unzip()
}

fn design(
    call: &Call,
    settings: Settings,
    keys: &[Vec<Expression>],
    meeting: Meeting,
    output: SchemaRef,
) -> Result<Blueprint> {
    let lineage = Lineage { markers: Default::default(), ..call.site.lineage.clone() };
    let obstacle = match settings.by {
        Some(_) => Some("each input may hold keys that another lacks"),
        None => lineage.has_event_time.then_some("rows are taken in the order of time"),
    };
    let room = room(call, settings.max_waiting, settings.when_full, obstacle)?;
    // Branches of one source would otherwise race each other.
    let is_timed = lineage.has_event_time || call.shares_sources();
    let entrance = |(input, key): (&Stream, &Vec<Expression>)| {
        let order = if is_timed { input.lineage.order_of_time() } else { Order::Arrival };
        let schema = if matches!(meeting, Meeting::Successive) { &output } else { &input.schema };
        let mut entrance = Entrance::new(input, key, schema, order);
        entrance.is_paused = room.pauses;
        entrance
    };
    let entrances: Vec<_> = call.site.streams.iter().zip(keys).map(entrance).collect();
    let intakes = entrances.iter().map(|entrance| entrance.intake.clone()).collect();
    let key_columns = keys[0].len();
    let factory = Rendezvous { intakes, key_columns, meeting, output: output.clone(), room };
    let (meaning, factory) = (call.operator.name.clone(), Arc::new(factory));
    Ok(Blueprint { meaning, factory, entrances, routing_columns: 0, output, lineage })
}
