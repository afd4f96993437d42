//! Puts the rows of several inlets in one order.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Batch, Inlet, Operator, Output, Result, Segment, Time, Turn};

use crate::Order;
use crate::state::{Filing, Sequencer};

/// One input of an operator.
#[derive(Clone)]
pub struct Intake {
    /// What messages call it.
    pub name: String,
    /// Its columns.
    pub schema: SchemaRef,
    /// The order in which its rows are taken.
    pub order: Order,
}

/// Some rows of each inlet, and the order in which they are taken.
pub(super) struct Round {
    /// By inlet.
    pub batches: Vec<Batch>,
    /// Each row of those batches, once.
    pub runs: Vec<(Inlet, Range<usize>)>,
}

impl Round {
    pub fn rows(&self) -> impl Iterator<Item = (Inlet, usize)> {
        self.runs.iter().flat_map(|(inlet, rows)| rows.clone().map(|row| (*inlet, row)))
    }
}

/// An [`Operator`] whose rows are put in order for it.
pub(super) trait Rule: Send {
    fn take(&mut self, round: &Round, output: &mut Output) -> Result<()>;

    /// Learns that it has taken the last row of an inlet. It hears that again after a restore.
    fn end_inlet(&mut self, _inlet: Inlet, _output: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Learns that it has taken all rows before `watermark`.
    fn advance(&mut self, _watermark: Time) {}

    fn output_watermark(&self, input: Time) -> Time {
        input
    }

    fn congested_inlets(&self) -> Vec<Inlet> {
        Vec::new()
    }

    fn snapshot(&mut self) -> Result<Vec<Segment>>;

    fn restore(&mut self, segments: &[RecordBatch]) -> Result<()>;
}

/// Runs `rule` on inlets that are routed by their first `key_columns`.
pub(super) fn merged(
    intakes: &[Intake],
    key_columns: usize,
    rule: impl Rule + 'static,
) -> Box<dyn Operator> {
    let lane = |(inlet, Intake { schema, order, .. }): (Inlet, &Intake)| Lane {
        order: *order,
        early: Sequencer::new(format!("early {inlet}"), schema.clone(), Filing::ByKey(key_columns)),
        due: RecordBatch::new_empty(schema.clone()).into(),
        is_ending: false,
    };
    let lanes = intakes.iter().enumerate().map(lane).collect();
    Box::new(Merging { lanes, watermark: Time::MIN, rule })
}

struct Merging<R> {
    lanes: Vec<Lane>,
    watermark: Time,
    rule: R,
}

struct Lane {
    order: Order,
    /// The rows that the watermark has not passed.
    early: Sequencer,
    /// The next of those that it has. Empty whenever a checkpoint can come.
    due: Batch,
    /// Whether the inlet has ended, and the rule is yet to hear of that.
    is_ending: bool,
}

impl<R: Rule> Merging<R> {
    /// The due rows up to the last of some inlet, which may have more to come before the others'.
    fn next_round(&mut self) -> Result<Option<Round>> {
        for lane in self.lanes.iter_mut().filter(|lane| lane.due.is_empty()) {
            if let Some(due) = lane.early.pop(self.watermark)? {
                lane.due = due;
            }
        }
        let mut taken = vec![0; self.lanes.len()];
        let mut runs: Vec<(Inlet, Range<usize>)> = Vec::new();
        while let Some(inlet) = self.first_in_turn(&taken) {
            let row = taken[inlet];
            taken[inlet] += 1;
            match runs.last_mut() {
                Some((last, rows)) if *last == inlet => rows.end += 1,
                _ => runs.push((inlet, row..row + 1)),
            }
            if taken[inlet] == self.lanes[inlet].due.len() {
                break;
            }
        }
        let batches = self.lanes.iter_mut().zip(taken).map(|(Lane { due, .. }, count)| {
            let batch = due.slice(0, count);
            *due = due.slice(count, due.len() - count);
            batch
        });
        Ok((!runs.is_empty()).then(|| Round { batches: batches.collect(), runs }))
    }

    /// A record that comes through several inlets comes through the last one first, so that a
    /// control row acts on its own twin.
    fn first_in_turn(&self, taken: &[usize]) -> Option<Inlet> {
        let next = |inlet: Inlet| -> Option<Turn> {
            let due = &self.lanes[inlet].due;
            (taken[inlet] < due.len()).then(|| due.turn(taken[inlet]))
        };
        let turns = (0..taken.len()).rev().filter_map(|inlet| Some((inlet, next(inlet)?)));
        turns.min_by_key(|(_, turn)| *turn).map(|(inlet, _)| inlet)
    }

    fn tell_ends(&mut self, output: &mut Output) -> Result<()> {
        for (inlet, lane) in self.lanes.iter_mut().enumerate() {
            if lane.is_ending && lane.due.is_empty() && lane.early.first().is_none() {
                lane.is_ending = false;
                self.rule.end_inlet(inlet, output)?;
            }
        }
        Ok(())
    }
}

impl<R: Rule> Operator for Merging<R> {
    fn process(&mut self, inlet: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let lane = &mut self.lanes[inlet];
        if lane.order != Order::Arrival {
            return lane.early.push(&lane.order.on_time(batch, self.watermark, output)?);
        }
        let runs = vec![(inlet, 0..batch.len())];
        let mut batches: Vec<_> = self.lanes.iter().map(|lane| lane.due.slice(0, 0)).collect();
        batches[inlet] = batch;
        self.rule.take(&Round { batches, runs }, output)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        match self.next_round()? {
            Some(round) => {
                output.has_more = true;
                self.rule.take(&round, output)?;
            }
            None => self.rule.advance(watermark),
        }
        self.tell_ends(output)
    }

    fn end_inlet(&mut self, inlet: Inlet, output: &mut Output) -> Result<()> {
        self.lanes[inlet].is_ending = true;
        self.tell_ends(output)
    }

    fn output_watermark(&self, input: Time) -> Time {
        self.rule.output_watermark(input)
    }

    fn congested_inlets(&self) -> Vec<Inlet> {
        self.rule.congested_inlets()
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        let mut segments = self.rule.snapshot()?;
        for lane in &mut self.lanes {
            segments.extend(lane.early.snapshot()?);
        }
        Ok(segments)
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        self.rule.restore(&segments)?;
        self.lanes.iter_mut().try_for_each(|lane| lane.early.restore(&segments))
    }
}
