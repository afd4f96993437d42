//! Holds rows back, in their order, until a control input lets them go.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rejection};
use millrace_dataflow::{Result, Segment, Time};

use super::merge::{Round, Rule, merged};
use super::{CONTROL, Intake, ROWS, Room, reject_all};
use crate::state::{Backlog, Filing, RowStore};

/// The operators `switch` and `gate`, which run on one channel.
#[derive(Clone)]
pub struct Valve {
    /// The rows, and then the control input.
    pub intakes: [Intake; 2],
    /// What the first column of a control row means.
    pub control: Control,
    /// How many rows may wait.
    pub room: Room,
}

/// What a control row does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// It opens the valve if it is true, and else closes it.
    Switch {
        /// The position before the first control row.
        starts_open: bool,
    },
    /// It acknowledges so many rows.
    Gate {
        /// How many rows may have passed without that.
        max_unacknowledged: i64,
    },
}

impl OperatorFactory for Valve {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        let level = Schema::new(vec![Field::new("level", DataType::Int64, true)]);
        let rule = Regulating {
            settings: self.clone(),
            backlog: Backlog::new("waiting", &self.intakes[ROWS].schema, channel),
            level: None,
            store: RowStore::new("level", level.into(), Filing::ByKey(0)),
            stored_level: None,
            has_control_ended: false,
        };
        Ok(merged(&self.intakes, 0, rule))
    }
}

struct Regulating {
    settings: Valve,
    backlog: Backlog,
    /// Whether a switch is open, or how many of a gate's rows are unacknowledged. That is below
    /// zero if acknowledgements have come early, so that their timing changes no result.
    level: Option<i64>,
    /// Holds `stored_level`, as its last row.
    store: RowStore,
    stored_level: Option<i64>,
    has_control_ended: bool,
}

impl Regulating {
    /// Lets as many of `rows` pass as may, and gives their number.
    fn admit(&mut self, rows: usize) -> usize {
        match self.settings.control {
            Control::Switch { starts_open } => {
                if self.level.map_or(starts_open, |level| level != 0) { rows } else { 0 }
            }
            Control::Gate { max_unacknowledged } => {
                let level = self.level.unwrap_or(0);
                let passing = max_unacknowledged.saturating_sub(level).clamp(0, rows as i64);
                if passing > 0 {
                    self.level = Some(level + passing);
                }
                passing as usize
            }
        }
    }

    fn obey(&mut self, controls: &Batch, row: usize, output: &mut Output) {
        let orders = controls.rows.column(0);
        if let Control::Switch { .. } = self.settings.control {
            self.level = Some((orders.is_valid(row) && orders.as_boolean().value(row)).into());
            return;
        }
        let count = orders.as_primitive::<Int64Type>().value(row);
        if orders.is_null(row) || count < 0 {
            let reason =
                "`count` must give the number of rows acknowledged, but is null or negative";
            output.rejected.push(Rejection::of_row(controls, row, reason));
        } else {
            self.level = Some(self.level.unwrap_or(0).saturating_sub(count));
        }
    }

    fn release(&mut self, output: &mut Output) {
        let passing = self.admit(self.backlog.len());
        output.batches.extend(self.backlog.drain(passing));
    }

    fn offer(&mut self, batch: &Batch, output: &mut Output) -> Result<()> {
        self.release(output);
        let passing = self.admit(batch.len());
        output.batches.push(batch.slice(0, passing));
        self.backlog.push(batch.slice(passing, batch.len() - passing), 0)?;
        self.reject_hopeless(output);
        Ok(())
    }

    fn reject_hopeless(&mut self, output: &mut Output) {
        let (Valve { intakes, room, .. }, waiting) = (&self.settings, self.backlog.len());
        let control = format!("`{}`", intakes[CONTROL].name);
        let (count, reason) = match self.has_control_ended {
            true => (waiting, format!("{control} has ended without letting this row pass")),
            false => (room.excess(waiting), room.overflow_reason(&control)),
        };
        self.backlog.drain(count).for_each(|batch| reject_all(&batch, &reason, output));
    }
}

impl Rule for Regulating {
    fn take(&mut self, round: &Round, output: &mut Output) -> Result<()> {
        for (inlet, rows) in round.runs.iter().cloned() {
            let batch = &round.batches[inlet];
            if inlet == ROWS {
                self.offer(&batch.slice(rows.start, rows.len()), output)?;
                continue;
            }
            for row in rows {
                self.obey(batch, row, output);
                self.release(output);
            }
        }
        Ok(())
    }

    fn end_inlet(&mut self, inlet: Inlet, output: &mut Output) -> Result<()> {
        self.has_control_ended |= inlet == CONTROL;
        self.release(output);
        self.reject_hopeless(output);
        Ok(())
    }

    fn advance(&mut self, watermark: Time) {
        self.backlog.advance(watermark);
    }

    fn output_watermark(&self, input: Time) -> Time {
        self.backlog.output_watermark(input)
    }

    fn congested_inlets(&self) -> Vec<Inlet> {
        Vec::from_iter(self.settings.room.is_congested(self.backlog.len()).then_some(ROWS))
    }

    fn snapshot(&mut self) -> Result<Vec<Segment>> {
        if self.level != self.stored_level {
            if self.stored_level.is_some() {
                self.store.release(self.store.next_id() - 1);
            }
            let level: ArrayRef = Arc::new(Int64Array::from(vec![self.level]));
            let row = RecordBatch::try_new(self.store.schema().clone(), vec![level])?;
            self.store.append(&row.into())?;
            self.stored_level = self.level;
        }
        Ok([self.store.snapshot()?, self.backlog.snapshot()?].concat())
    }

    fn restore(&mut self, segments: &[RecordBatch]) -> Result<()> {
        let saved = self.store.saved(segments)?;
        self.level = saved.first().map(|it| it.rows.column(0).as_primitive::<Int64Type>().value(0));
        self.backlog.restore(segments)
    }
}
