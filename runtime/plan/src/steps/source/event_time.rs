//! A source's `eventTime`.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{DataType, SchemaRef};
use millrace_crds as spec;
use millrace_dataflow::{OperatorFactory, Timing};
use millrace_operators::StampEventTime;
use millrace_sql::{Expression, Program, TIMESTAMP, type_name};

use crate::error::{At, Result};
use crate::steps::Site;

pub(super) struct Clock {
    pub timing: Timing,
    time: Expression,
    max_ahead: Duration,
    at: At,
}

impl Clock {
    /// The event time of `source`, whose rows have the columns `schema`, if it has any.
    pub fn new(
        site: &mut Site,
        source: &spec::Source,
        schema: &SchemaRef,
        at: &At,
    ) -> Result<Option<Self>> {
        let Some(settings) = &source.event_time else { return Ok(None) };
        let at = at.key("eventTime");
        let span = |setting: &Option<String>, default, field| {
            site.bindings.span(setting.as_deref().unwrap_or(default), &at.key(field))
        };
        let idle_after = settings.idle_after.as_deref().unwrap_or("30s");
        let idle_after = match &*site.bindings.text(idle_after, &at.key("idleAfter"))? {
            "never" => None,
            span => Some(site.bindings.period(span, &at.key("idleAfter"))?),
        };
        let advances_when_idle = settings.when_idle == Some(spec::WhenIdle::Advance);
        if advances_when_idle && idle_after.is_none() {
            return Err(at
                .key("whenIdle")
                .error("with `idleAfter: never` no partition is ever idle"));
        }
        let timing = Timing::Event {
            lag: span(&settings.lag, "5s", "lag")?,
            idle_after,
            advances_when_idle,
        };
        let max_ahead = span(&settings.max_ahead, "1h", "maxAhead")?;

        let at = at.key("column");
        let time = at.check(site.bindings.scope(schema, &at)?.expression(&settings.column))?;
        if ![TIMESTAMP, DataType::Date32, DataType::Utf8].contains(time.data_type()) {
            return Err(at.error(format!(
                "this is a {}, not a timestamp; declare the column as `timestamp`, or convert it, \
                 as in `to_timestamp_millis({})`",
                type_name(time.data_type()),
                time.name(),
            )));
        }
        if time.is_column() && *time.data_type() == TIMESTAMP {
            site.lineage.time_columns = time.reads().map(String::from).collect();
        }
        Ok(Some(Self { timing, time: time.cast(TIMESTAMP), max_ahead, at }))
    }

    pub fn reads(&self) -> impl Iterator<Item = &str> {
        self.time.reads()
    }

    pub fn stamp(&self, rows: SchemaRef) -> Result<Arc<dyn OperatorFactory>> {
        let time = self.at.check(Program::new(vec![self.time.clone()], rows))?;
        Ok(Arc::new(StampEventTime { time, max_ahead: self.max_ahead }))
    }
}
