//! Drives an operator as the engine does, at random widths and through restores, so that tests can
//! compare it with a naive model. Every column is a `bigint`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Int64Type, SchemaRef, UInt16Type};
use millrace_dataflow::{Batch, Channel, EVERY_CHANNEL, Inlet, KEY_GROUPS, KeyGroup, Operator};
use millrace_dataflow::{OperatorFactory, Output, Time, Turn, key_groups, record_batch};
use millrace_sql::parse_schema;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub type Cells = Vec<Option<i64>>;
pub type Row = (Turn, Cells);

pub fn config() -> Config {
    Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}

pub const BY_TIME: crate::Order = crate::Order::Time { has_one_source: false };

pub fn span(nanos: i64) -> std::time::Duration {
    std::time::Duration::from_nanos(nanos as u64)
}

pub fn schema(columns: &str) -> SchemaRef {
    parse_schema(columns).unwrap().into()
}

pub fn batch_of(schema: &SchemaRef, rows: &[Row]) -> Batch {
    let column = |index: usize| -> ArrayRef {
        Arc::new(rows.iter().map(|(_, cells)| cells[index]).collect::<Int64Array>())
    };
    let columns = (0..schema.fields().len()).map(column).collect();
    let batch = Batch::from(record_batch(schema.clone(), columns, rows.len()).unwrap());
    batch.at_turns(rows.iter().map(|(turn, _)| *turn))
}

/// Each row, with every column cast to a whole number.
pub fn integers(batch: &Batch) -> Vec<Cells> {
    let mut rows = vec![Vec::new(); batch.len()];
    for column in batch.rows.columns() {
        let column = cast(column, &DataType::Int64).unwrap();
        rows.iter_mut().zip(column.as_primitive::<Int64Type>()).for_each(|(row, n)| row.push(n));
    }
    rows
}

#[derive(Clone, Debug)]
pub enum Happening {
    Rows(Inlet, Vec<Row>),
    Watermark(Time),
    Checkpoint,
    /// A checkpoint, and so many new channels that resume from it.
    Restore(usize),
}

/// Rows of a key (null or 0 to 2) and a value (null or -9 to 9), with ranks that count up, and
/// times that lie around a rising watermark: some are late.
pub fn history(inlets: usize) -> impl Strategy<Value = Vec<Happening>> {
    let row = (-3..25_i64, prop::option::of(0..3_i64), prop::option::weighted(0.9, -9..10_i64));
    let row = row.prop_map(|(ahead, key, value)| ((ahead, 0), vec![key, value]));
    let happening = prop_oneof![
        6 => (0..inlets, prop::collection::vec(row, 1..10)).prop_map(|(i, r)| Happening::Rows(i, r)),
        4 => prop_oneof![6 => 1..12_i64, 1 => 20..70_i64].prop_map(Happening::Watermark),
        1 => Just(Happening::Checkpoint),
        2 => (1..4_usize).prop_map(Happening::Restore),
    ];
    prop::collection::vec(happening, 0..50).prop_map(|mut history| {
        let (mut watermark, mut ranks) = (-40, 0..);
        for happening in &mut history {
            match happening {
                Happening::Rows(_, rows) => rows.iter_mut().for_each(|(turn, _)| {
                    *turn = (watermark + turn.0, ranks.next().unwrap());
                }),
                Happening::Watermark(step) => {
                    watermark += *step;
                    *step = watermark;
                }
                Happening::Checkpoint | Happening::Restore(_) => {}
            }
        }
        history
    })
}

/// Each row of a history as it came, with its inlet and the watermark before it.
pub fn arrivals(history: &[Happening]) -> Vec<(Inlet, Row, Time)> {
    let (mut arrivals, mut watermark) = (Vec::new(), Time::MIN);
    for happening in history {
        match happening {
            Happening::Rows(inlet, rows) => {
                arrivals.extend(rows.iter().map(|row| (*inlet, row.clone(), watermark)));
            }
            Happening::Watermark(time) => watermark = *time,
            Happening::Checkpoint | Happening::Restore(_) => {}
        }
    }
    arrivals
}

/// The rows of an inlet that are not behind the watermark, in order, and how many are.
pub fn on_time(history: &[Happening], inlet: Inlet) -> (Vec<Row>, usize) {
    let of_inlet = arrivals(history).into_iter().filter(|(at, ..)| *at == inlet);
    let (mut rows, late): (Vec<_>, Vec<_>) = of_inlet.partition(|(_, (turn, _), at)| turn.0 >= *at);
    rows.sort();
    (rows.into_iter().map(|(_, row, _)| row).collect(), late.len())
}

/// How the rows of an inlet look, and find their channel.
#[derive(Clone)]
pub struct Feeding {
    pub schema: SchemaRef,
    /// How many first columns are the key. Without, every channel gets every row.
    pub key_columns: Option<usize>,
}

/// All that an operator gave.
#[derive(Debug, Default)]
pub struct Outcome {
    /// Each row's time and cells.
    pub rows: Vec<(Time, Cells)>,
    pub markers: Vec<Turn>,
    pub rejected: usize,
    /// The rows that it had in its last checkpoint before the end of its input.
    pub held: usize,
}

impl Outcome {
    pub fn sorted_rows(&self) -> Vec<(Time, Cells)> {
        sorted(self.rows.clone())
    }
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// Plays a history and then the end of the input. It fails if the operator makes its output late.
pub fn play(factory: &dyn OperatorFactory, inlets: &[Feeding], history: &[Happening]) -> Outcome {
    let (watermark, outcome) = (Time::MIN, Outcome::default());
    let mut rig = Rig { channels: Vec::new(), watermark, passed: watermark, outcome };
    rig.restore(factory, 1, &[]);
    for happening in history {
        match happening {
            Happening::Rows(inlet, rows) => rig.push(*inlet, &inlets[*inlet], rows),
            Happening::Watermark(watermark) => rig.advance(*watermark),
            Happening::Checkpoint => drop(rig.checkpoint()),
            Happening::Restore(width) => {
                let saved = rig.checkpoint();
                rig.restore(factory, *width, &saved);
            }
        }
    }
    rig.outcome.held = rig.checkpoint().iter().flatten().map(RecordBatch::num_rows).sum();
    for inlet in 0..inlets.len() {
        rig.call_each(|operator, output| operator.end_inlet(inlet, output).unwrap());
    }
    rig.advance(Time::MAX);
    assert_eq!(rig.passed, Time::MAX, "the end of the input must be the end of the output");
    rig.outcome
}

struct Rig {
    channels: Vec<Box<dyn Operator>>,
    watermark: Time,
    passed: Time,
    outcome: Outcome,
}

impl Rig {
    fn call(&mut self, channel: usize, mut call: impl FnMut(&mut dyn Operator, &mut Output)) {
        let mut output = Output::default();
        call(&mut *self.channels[channel], &mut output);
        while std::mem::take(&mut output.has_more) {
            self.channels[channel].advance(self.watermark, &mut output).unwrap();
        }
        for batch in &output.batches {
            let times = (0..batch.len()).map(|row| batch.turn(row).0);
            assert!(times.clone().all(|time| time >= self.passed), "late output: {batch:?}");
            self.outcome.rows.extend(times.zip(integers(batch)));
        }
        assert!(output.markers.iter().all(|(time, _)| *time >= self.passed), "a late marker");
        self.outcome.markers.extend(output.markers);
        self.outcome.rejected += output.rejected.len();
    }

    fn call_each(&mut self, mut call: impl FnMut(&mut dyn Operator, &mut Output)) {
        (0..self.channels.len()).for_each(|channel| self.call(channel, &mut call));
    }

    fn push(&mut self, inlet: Inlet, feeding: &Feeding, rows: &[Row]) {
        let (batch, width) = (batch_of(&feeding.schema, rows), self.channels.len());
        let key = &batch.rows.columns()[..feeding.key_columns.unwrap_or(0)];
        let groups = key_groups(key, batch.len()).unwrap();
        for index in 0..width {
            let goes_here = |group| feeding.key_columns.is_none() || owns(index, width, group);
            let own = batch.filter(&BooleanArray::from_unary(&groups, goes_here)).unwrap();
            if !own.is_empty() {
                self.call(index, |operator, output| {
                    operator.process(inlet, own.clone(), output).unwrap();
                });
            }
        }
    }

    fn advance(&mut self, watermark: Time) {
        self.watermark = watermark;
        self.call_each(|operator, output| operator.advance(watermark, output).unwrap());
        let passed = self.channels.iter().map(|operator| operator.output_watermark(watermark));
        self.passed = passed.min().unwrap().max(self.passed);
    }

    fn checkpoint(&mut self) -> Vec<Vec<RecordBatch>> {
        let mut saved = Vec::new();
        self.call_each(|operator, output| {
            saved.push(
                operator.checkpoint(output).unwrap().iter().map(|s| s.rows().clone()).collect(),
            );
        });
        saved
    }

    fn restore(&mut self, factory: &dyn OperatorFactory, width: usize, saved: &[Vec<RecordBatch>]) {
        let open = |index| {
            let own = saved.iter().enumerate().flat_map(|(earlier, segments)| {
                let is_own = move |group| match group {
                    EVERY_CHANNEL => earlier == 0,
                    group => owns(index, width, group),
                };
                segments.iter().map(move |rows| {
                    let groups = rows.column(0).as_primitive::<UInt16Type>();
                    filter_record_batch(rows, &BooleanArray::from_unary(groups, is_own)).unwrap()
                })
            });
            let mut operator = factory.open(Channel { index, width }).unwrap();
            operator.restore(self.watermark, own.collect()).unwrap();
            operator
        };
        self.channels = (0..width).map(open).collect();
    }
}

fn owns(channel: usize, width: usize, group: KeyGroup) -> bool {
    usize::from(group) % KEY_GROUPS % width == channel
}
