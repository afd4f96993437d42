//! State that is large enough to be tidied and merged in slices: what its checkpoints write, and
//! that nothing of it is lost on the way.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{SchemaRef, UInt16Type};
use millrace_dataflow::{Batch, Channel, Operator, OperatorFactory, Output, Segment, Time};
use millrace_sql::{Aggregation, Framing, Parameters, Scope};

use crate::testing::{BY_TIME, integers, schema, span};
use crate::*;

const KEYS: i64 = 160_000;
/// Enough for all chunks to go sparse, and for a large merge to end.
const CHECKPOINTS: usize = 120;
const BATCH: usize = 800;

fn input() -> SchemaRef {
    schema("k bigint, v bigint")
}

/// Batches in which each of `keys` has the value 1.
fn batches(keys: &[i64]) -> impl Iterator<Item = Batch> {
    keys.chunks(BATCH).map(|keys| {
        let ones = Int64Array::from_value(1, keys.len());
        let columns =
            vec![Arc::new(Int64Array::from(keys.to_vec())) as _, Arc::new(ones.clone()) as _];
        Batch { times: Some(ones), ..RecordBatch::try_new(input(), columns).unwrap().into() }
    })
}

fn sums() -> Aggregation {
    let parameters = Parameters::new();
    let scope = Scope::new(input(), &parameters).unwrap();
    scope.aggregation(&scope.list("k").unwrap(), "sum(v)", Framing::default()).unwrap()
}

fn bytes(segment: &Segment) -> usize {
    segment.rows().columns().iter().map(|c| c.to_data().get_slice_memory_size().unwrap()).sum()
}

/// Gives every key a row, and then 1% of them another between each two checkpoints, none of which
/// may write 5% of the state. Gives some of the checkpoints, with the rows of each key by then.
fn churn(
    factory: &dyn OperatorFactory,
    mut feed: impl FnMut(&mut dyn Operator, Batch),
) -> Vec<(Vec<Segment>, Vec<i64>)> {
    let mut operator = factory.open(Channel::ONLY).unwrap();
    let mut checkpoint = |keys: &[i64]| {
        batches(keys).for_each(|batch| feed(&mut *operator, batch));
        operator.checkpoint(&mut Output::default()).unwrap()
    };
    let mut last = checkpoint(&Vec::from_iter(0..KEYS));
    let state: usize = last.iter().map(bytes).sum();
    let (mut random, mut counts) = (fastrand::Rng::with_seed(5), vec![1; KEYS as usize]);
    let mut samples = Vec::new();
    for round in 1..=CHECKPOINTS {
        let keys = Vec::from_iter((0..KEYS / 100).map(|_| random.i64(0..KEYS)));
        keys.iter().for_each(|&key| counts[key as usize] += 1);
        let stored = HashSet::<_>::from_iter(last.iter().map(Segment::id));
        last = checkpoint(&keys);
        let written: usize = last.iter().filter(|s| !stored.contains(&s.id())).map(bytes).sum();
        assert!(20 * written < state, "checkpoint {round} wrote {written} of {state} bytes");
        assert!(last.iter().map(bytes).sum::<usize>() < 3 * state, "checkpoint {round} is bloated");
        assert!(last.len() < 600, "checkpoint {round} has {} segments", last.len());
        samples.extend((round % 60 == 0).then(|| (last.clone(), counts.clone())));
    }
    samples
}

/// Two channels that share the key groups of a checkpoint.
fn restored(factory: &dyn OperatorFactory, segments: &[Segment]) -> [Box<dyn Operator>; 2] {
    [0, 1].map(|index| {
        let own = |segment: &Segment| {
            let groups = segment.rows().column(0).as_primitive::<UInt16Type>();
            let is_own = BooleanArray::from_unary(groups, |group| usize::from(group) % 2 == index);
            filter_record_batch(segment.rows(), &is_own).unwrap()
        };
        let mut operator = factory.open(Channel { index, width: 2 }).unwrap();
        operator.restore(Time::MIN, segments.iter().map(own).collect()).unwrap();
        operator
    })
}

/// What `call` has the channels give, as the total of the second column by the key in the first.
fn totals(
    channels: [Box<dyn Operator>; 2],
    call: impl Fn(&mut dyn Operator, &mut Output) -> millrace_dataflow::Result<()>,
) -> Vec<i64> {
    let (mut totals, mut output) = (vec![0; KEYS as usize], Output::default());
    channels.into_iter().for_each(|mut operator| call(&mut *operator, &mut output).unwrap());
    for row in output.batches.iter().flat_map(integers) {
        totals[row[0].unwrap() as usize] += row[1].unwrap();
    }
    totals
}

fn process(operator: &mut dyn Operator, inlet: usize, batch: Batch) {
    let mut output = Output::default();
    operator.process(inlet, batch, &mut output).unwrap();
    while std::mem::take(&mut output.has_more) {
        operator.advance(Time::MIN, &mut output).unwrap();
    }
}

#[test]
fn row_windows_write_little_and_lose_nothing() {
    let sql = sums();
    let calls = sql.calls.into_iter().map(|call| (call, Extent::All)).collect();
    let windows = RowWindows {
        window: RowWindow { policy: Policy::Rows(1000), key_timeout: None },
        order: Order::Arrival,
        operands: Operands::new(sql.per_row, input()).unwrap(),
        key_columns: 1,
        measure: None,
        product: Product::Values { calls, passed: None, output: sql.group },
    };
    for (segments, counts) in churn(&windows, |operator, batch| process(operator, 0, batch)) {
        let channels = restored(&windows, &segments);
        assert!(totals(channels, |operator, output| operator.advance(Time::MAX, output)) == counts);
    }
}

#[test]
fn time_windows_write_little_and_lose_nothing() {
    let aggregation = WindowedAggregation::new(sums(), Grid::new(span(10), span(10), None));
    let combine = Combine::new(aggregation.clone(), input(), BY_TIME).unwrap();
    let (mut combiner, windows) =
        (combine.open(Channel::ONLY).unwrap(), TimeWindows::new(aggregation).unwrap());
    let feed = |operator: &mut dyn Operator, batch| {
        let mut partials = Output::default();
        combiner.process(0, batch, &mut partials).unwrap();
        combiner.checkpoint(&mut partials).unwrap();
        partials.batches.into_iter().for_each(|batch| process(operator, 0, batch));
    };
    for (segments, counts) in churn(&windows, feed) {
        let channels = restored(&windows, &segments);
        assert!(totals(channels, |operator, output| operator.advance(Time::MAX, output)) == counts);
    }
}

#[test]
fn a_table_writes_little() {
    let side = JoinSide { input: input(), given_columns: vec![1], is_outer: false, order: BY_TIME };
    let pairs = schema("l bigint, r bigint");
    let join = Join { sides: [side.clone(), side], key_columns: 1, pairs, residual: None };
    let (recency, deletes) = (Recency::Rows(1), Deletes::default());
    let table = LookupJoin { join, recency, deletes, goes_by_turns: false };
    churn(&table, |operator, batch| process(operator, RIGHT, batch));
}
