//! Drives both halves as the engine does, and compares them with a naive model.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use arrow::datatypes::{Float64Type, Int64Type, TimestampNanosecondType};
use millrace_dataflow::{Batch, Channel, Operator, OperatorFactory, Output, Time};
use millrace_sql::{Framing, Parameters, Scope, parse_schema};
use proptest::prelude::*;

use super::*;
use crate::testing::{BY_TIME, config, span};

const WINDOW: i64 = 10;

#[derive(Clone, Copy, Debug)]
struct Row {
    time: Time,
    key: Option<i64>,
    value: Option<f64>,
}

#[derive(Clone, Debug)]
enum Happening {
    /// Rows reach one of the two combiners.
    Rows(usize, Vec<Row>),
    /// One combiner's watermark rises by so much.
    Watermark(usize, i64),
    Checkpoint,
    /// A checkpoint, and new operators that resume from it.
    Restore,
}

fn aggregation(by: &str, compute: &str) -> Arc<WindowedAggregation> {
    let parameters = Parameters::new();
    let scope = Scope::new(schema(), &parameters).unwrap();
    let framing = Framing { has_bounds: true, ..Framing::default() };
    let sql = scope.aggregation(&scope.list(by).unwrap(), compute, framing).unwrap();
    WindowedAggregation::new(sql, Grid::new(span(WINDOW), span(WINDOW), None))
}

fn schema() -> SchemaRef {
    parse_schema("k bigint, v double").unwrap().into()
}

fn batch(rows: &[Row]) -> Batch {
    let keys = Arc::new(rows.iter().map(|row| row.key).collect::<Int64Array>()) as ArrayRef;
    let values = Arc::new(rows.iter().map(|row| row.value).collect::<Float64Array>());
    let times = Some(Int64Array::from_iter_values(rows.iter().map(|row| row.time)));
    Batch {
        rows: RecordBatch::try_new(schema(), vec![keys, values]).unwrap(),
        times,
        ranks: None,
        origins: None,
    }
}

/// Two combiners that feed one set of windows.
struct Rig {
    aggregation: Arc<WindowedAggregation>,
    combiners: [Box<dyn Operator>; 2],
    watermarks: [Time; 2],
    windows: Box<dyn Operator>,
    output: Output,
}

impl Rig {
    fn new(aggregation: Arc<WindowedAggregation>, watermark: Time, state: &[Segment]) -> Self {
        let open = |factory: &dyn OperatorFactory, state: &[Segment]| {
            let mut operator = factory.open(Channel::ONLY).unwrap();
            operator.restore(watermark, state.iter().map(|s| s.rows().clone()).collect()).unwrap();
            operator
        };
        let combine = Combine::new(aggregation.clone(), schema(), BY_TIME).unwrap();
        Self {
            combiners: [open(&combine, &[]), open(&combine, &[])],
            watermarks: [watermark; 2],
            windows: open(&TimeWindows::new(aggregation.clone()).unwrap(), state),
            output: Output::default(),
            aggregation,
        }
    }

    fn watermark(&self) -> Time {
        self.watermarks[0].min(self.watermarks[1])
    }

    fn combine(&mut self, channel: usize, call: impl FnOnce(&mut dyn Operator, &mut Output)) {
        let mut partials = Output::default();
        call(&mut *self.combiners[channel], &mut partials);
        for batch in partials.batches {
            self.windows.process(0, batch, &mut self.output).unwrap();
        }
    }

    fn push(&mut self, channel: usize, rows: &[Row]) {
        self.combine(channel, |combiner, output| combiner.process(0, batch(rows), output).unwrap());
    }

    fn advance(&mut self, channel: usize, watermark: Time) {
        self.watermarks[channel] = watermark;
        self.combine(channel, |combiner, output| combiner.advance(watermark, output).unwrap());
        self.windows.advance(self.watermark(), &mut self.output).unwrap();
    }

    fn checkpoint(&mut self) -> Vec<Segment> {
        for channel in 0..2 {
            self.combine(channel, |combiner, output| drop(combiner.checkpoint(output).unwrap()));
        }
        self.windows.checkpoint(&mut self.output).unwrap()
    }

    fn finish(mut self) -> Output {
        (0..2).for_each(|channel| self.advance(channel, Time::MAX));
        self.output
    }
}

fn happenings() -> impl Strategy<Value = Vec<Happening>> {
    // Whole numbers, so that the model's plain sum is exact.
    let value = prop::option::of((-9..9).prop_map(f64::from));
    let row = (-30..90_i64, prop::option::of(0..4_i64), value).prop_map(|(time, key, value)| Row {
        time,
        key,
        value,
    });
    let happening = prop_oneof![
        6 => (0..2_usize, prop::collection::vec(row, 1..12)).prop_map(|(c, r)| Happening::Rows(c, r)),
        3 => (0..2_usize, 0..15_i64).prop_map(|(channel, by)| Happening::Watermark(channel, by)),
        4 => Just(Happening::Checkpoint),
        1 => Just(Happening::Restore),
    ];
    prop::collection::vec(happening, 0..80)
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn results_and_late_rows_match_a_naive_model(happenings in happenings()) {
        let compute = "count(*) as n, sum(v) as total, avg(v) as mean, max(v) filter (where v < 0) as top";
        let mut rig = Rig::new(aggregation("k", compute), -40, &[]);
        let (mut model, mut late) = (BTreeMap::<_, Vec<_>>::new(), 0);
        for happening in happenings {
            match happening {
                Happening::Rows(channel, rows) => {
                    for row in &rows {
                        let start = row.time.div_euclid(WINDOW) * WINDOW;
                        match start + WINDOW <= rig.watermark() {
                            true => late += 1,
                            false => model.entry((start, row.key)).or_default().push(row.value),
                        }
                    }
                    rig.push(channel, &rows);
                }
                Happening::Watermark(channel, by) => rig.advance(channel, rig.watermarks[channel] + by),
                Happening::Checkpoint => drop(rig.checkpoint()),
                Happening::Restore => {
                    let state = rig.checkpoint();
                    let resumed = Rig::new(rig.aggregation.clone(), rig.watermark(), &state);
                    rig = Rig { output: rig.output, ..resumed };
                }
            }
        }
        let expected = model.into_iter().map(|(group, rows)| {
            let values = || rows.iter().flatten().copied();
            let total = values().reduce(|a, b| a + b);
            let mean = total.map(|total| total / values().count() as f64);
            (group, rows.len() as i64, [total, mean, values().filter(|&v| v < 0.0).reduce(f64::max)])
        });

        let output = rig.finish();
        let mut results = Vec::new();
        for Batch { rows, .. } in &output.batches {
            let integer = |column: usize, row| rows.column(column).as_primitive::<Int64Type>().iter().nth(row)?;
            let float = |column: usize, row| rows.column(column).as_primitive::<Float64Type>().iter().nth(row)?;
            let starts = rows["window_start"].as_primitive::<TimestampNanosecondType>().values();
            results.extend(starts.iter().enumerate().map(|(row, &start)| {
                ((start, integer(0, row)), integer(1, row).unwrap(), [2, 3, 4].map(|c| float(c, row)))
            }));
        }
        prop_assert!(results.is_sorted_by_key(|((start, _), ..)| *start));
        results.sort_by_key(|(group, ..)| *group);
        prop_assert_eq!(results, expected.collect::<Vec<_>>());
        prop_assert_eq!(output.rejected.len(), late);
    }
}

fn at_time_zero(values: &[f64]) -> Vec<Row> {
    values.iter().map(|&value| Row { time: 0, key: None, value: Some(value) }).collect()
}

#[test]
fn a_sum_does_not_depend_on_how_its_rows_were_split() {
    let rows = at_time_zero(&[1e16, 0.1, 0.2, -1e16, 0.3]);
    for split in 1..rows.len() {
        let mut rig = Rig::new(aggregation("k", "sum(v) as total"), Time::MIN, &[]);
        rig.push(0, &rows[..split]);
        rig.push(1, &rows[split..]);
        let total = rig.finish().batches[0].rows["total"].as_primitive::<Float64Type>().value(0);
        assert!((total - 0.6).abs() < 1e-15, "{total} when split at {split}");
    }
}

#[test]
fn zero_is_one_key_whatever_its_sign() {
    let mut rig = Rig::new(aggregation("round(v) as r", "count(*) as n"), Time::MIN, &[]);
    rig.push(0, &at_time_zero(&[-0.3, 0.3]));
    assert_eq!(rig.finish().batches[0].len(), 1);
}

#[test]
fn a_checkpoint_adds_only_what_has_changed() {
    let mut rig = Rig::new(aggregation("k", "count(*) as n"), Time::MIN, &[]);
    let keys =
        |keys: std::ops::Range<i64>| keys.map(|k| Row { time: 0, key: Some(k), value: None });
    rig.push(0, &Vec::from_iter(keys(0..10_000)));
    let large = rig.checkpoint()[0].id();
    for round in 0..100 {
        rig.push(0, &Vec::from_iter(keys(round..round + 10)));
        let segments = rig.checkpoint();
        assert_eq!(segments[0].id(), large);
        assert!(segments[1..].iter().map(|s| s.rows().num_rows()).sum::<usize>() < 500);
    }
}

/// Checkpoints hold this text, so a change of wording would refuse every one of them.
#[test]
fn the_signature_is_pinned() {
    assert_eq!(
        aggregation("k % 2 as odd", "min(v) as low, avg(v) as mean").sql().describe(),
        "by (k % 2 bigint) of min(v double), count(v double), precise sum(v double)"
    );
}

#[test]
fn many_keys_merge_across_ranges() {
    const KEYS: i64 = 6000;
    let mut rig = Rig::new(aggregation("k", "count(*) as n"), Time::MIN, &[]);
    for round in 0..11 {
        let rows =
            (0..2 * KEYS).map(|n| Row { time: n % 2 * WINDOW, key: Some(n / 2), value: None });
        rig.push(round % 2, &rows.collect::<Vec<_>>());
        rig.checkpoint();
    }
    let batches = rig.finish().batches;
    let counts =
        batches.iter().flat_map(|batch| batch.rows["n"].as_primitive::<Int64Type>().values());
    assert!(batches.len() > 1);
    assert_eq!(counts.copied().collect::<Vec<_>>(), [11; 2 * KEYS as usize]);
}
