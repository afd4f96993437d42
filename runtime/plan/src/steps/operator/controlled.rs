//! The operators `switch`, `gate` and `dynamicFilter`, whose second input decides about the rows of
//! the first.

use std::sync::Arc;

use arrow::datatypes::DataType;
use millrace_crds::Count;
use millrace_dataflow::{Feed, OperatorFactory};
use millrace_operators::{Control, DynamicFilter, Intake, Order, Valve};
use millrace_sql::{Expression, schema_of, type_name};
use serde::Deserialize;

use super::Call;
use super::blueprint::{Blueprint, Entrance};
use super::room::{WhenFull, room};
use crate::error::Result;
use crate::steps::stream::{Lineage, Stream};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SwitchSettings {
    open_when: String,
    #[serde(default)]
    start_open: bool,
    max_waiting: Option<Count>,
    when_full: Option<WhenFull>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GateSettings {
    max_unacknowledged: Count,
    count: Option<String>,
    max_waiting: Option<Count>,
    when_full: Option<WhenFull>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct FilterSettings {
    by: String,
    control_by: Option<String>,
    delete_when: Option<String>,
}

pub(super) fn switch(call: &Call) -> Result<Blueprint> {
    let (settings, sides) = (call.settings::<SwitchSettings>()?, Sides::of(call)?);
    let opens = call.sql("openWhen", sides.control, |sql| sql.condition(&settings.open_when))?;
    let control = Control::Switch { starts_open: settings.start_open };
    sides.valve(control, opens, settings.max_waiting, settings.when_full)
}

pub(super) fn gate(call: &Call) -> Result<Blueprint> {
    let (settings, mut sides) = (call.settings::<GateSettings>()?, Sides::of(call)?);
    let (limit, at) = (&settings.max_unacknowledged, call.with_at.key("maxUnacknowledged"));
    let max_unacknowledged = call.site.bindings.count(limit, 1..=i64::MAX, &at)?;
    let count = settings.count.as_deref().unwrap_or("1");
    let count = call.sql("count", sides.control, |sql| sql.expression(count))?;
    if !count.data_type().is_integer() {
        let found = type_name(count.data_type());
        return Err(call
            .with_at
            .key("count")
            .error(format!("this is a {found}, not a whole number")));
    }
    // An acknowledgement answers a row that has passed, so no row may wait for its watermark.
    if !call.shares_sources() {
        (sides.is_timed, sides.untimed_order) = (false, sides.rows.lineage.order());
    }
    let (control, count) = (Control::Gate { max_unacknowledged }, count.cast(DataType::Int64));
    sides.valve(control, count, settings.max_waiting, settings.when_full)
}

pub(super) fn dynamic_filter(call: &Call) -> Result<Blueprint> {
    let (settings, sides) = (call.settings::<FilterSettings>()?, Sides::of(call)?);
    let key = call.sql("by", sides.rows, |sql| sql.list(&settings.by))?;
    let (setting, control_by) = match &settings.control_by {
        Some(control_by) => ("controlBy", control_by),
        None => ("by", &settings.by),
    };
    let mut orders = call.sql(setting, sides.control, |sql| sql.list(control_by))?;
    call.require_same_key(setting, [(sides.rows, &key), (sides.control, &orders)])?;
    let deletes = settings.delete_when.as_deref().unwrap_or("false");
    orders.push(call.sql("deleteWhen", sides.control, |sql| sql.condition(deletes))?);
    Ok(sides.design(&key, &orders, |intakes| DynamicFilter { intakes, key_columns: key.len() }))
}

struct Sides<'a> {
    call: &'a Call<'a>,
    rows: &'a Stream,
    control: &'a Stream,
    /// Whether both are taken in one order of time. Otherwise the control input is read until it
    /// has caught up, and then acts as it comes.
    is_timed: bool,
    /// The order of the rows in that case.
    untimed_order: Order,
}

impl<'a> Sides<'a> {
    fn of(call: &'a Call) -> Result<Self> {
        let [rows, control] = &call.site.streams[..] else {
            return call.misfed("two inputs, the rows and then what controls them,");
        };
        // Branches of one source would otherwise race each other.
        let is_timed = call.shares_sources()
            || (rows.lineage.has_event_time && control.lineage.has_event_time);
        Ok(Self { call, rows, control, is_timed, untimed_order: Order::Arrival })
    }

    fn valve(
        &self,
        control: Control,
        order: Expression,
        max_waiting: Option<Count>,
        when_full: Option<WhenFull>,
    ) -> Result<Blueprint> {
        let obstacle = self.is_timed.then_some("rows are taken in the order of time");
        let room = room(self.call, max_waiting, when_full, obstacle)?;
        let mut blueprint = self.design(&[], &[order], |intakes| Valve { intakes, control, room });
        blueprint.entrances[0].is_paused = room.pauses;
        Ok(blueprint)
    }

    /// `orders` is what the operator reads of a control row, and starts with its key.
    fn design<T: OperatorFactory + 'static>(
        &self,
        key: &[Expression],
        orders: &[Expression],
        factory: impl FnOnce([Intake; 2]) -> T,
    ) -> Blueprint {
        let entrance = |input: &Stream, computed, untimed| {
            let order = if self.is_timed { input.lineage.order_of_time() } else { untimed };
            Entrance::new(input, computed, &input.schema, order)
        };
        let mut entrances = [
            entrance(self.rows, key, self.untimed_order),
            entrance(self.control, orders, Order::Arrival),
        ];
        let (mut lineage, both) = (self.rows.lineage.clone(), &self.call.site.lineage);
        if self.is_timed {
            lineage = Lineage { markers: lineage.markers, ..both.clone() };
        } else {
            entrances[1].feed = Feed::Table;
        }
        Blueprint {
            meaning: self.call.operator.name.clone(),
            factory: Arc::new(factory(entrances.each_ref().map(|it| it.intake.clone()))),
            entrances: entrances.into(),
            routing_columns: key.len(),
            output: schema_of(&Expression::columns(&self.rows.schema)),
            lineage,
        }
    }
}
