//! Compares each join with a model that tries every pair of rows.

use std::collections::BTreeSet;

use millrace_dataflow::{BATCH_ROWS, Channel, LAST_RANK, OperatorFactory, Output, Time};
use millrace_sql::{Parameters, Program, Scope};
use proptest::prelude::*;

use super::*;
use crate::Grid;
use crate::testing::{BY_TIME, Cells, Feeding, Happening, Outcome, Row, span};
use crate::testing::{
    arrivals, batch_of, config, history, integers, on_time, play, schema, sorted,
};

/// Fails for a pair whose values are equal.
const RESIDUAL: &str = "100 / (lv - rv) > -30";

/// A join of rows with the columns `k` and `v`.
#[derive(Clone, Copy, Debug)]
struct Case {
    is_outer: [bool; 2],
    is_keyed: bool,
    has_residual: bool,
}

const INNER: Case = Case { is_outer: [false; 2], is_keyed: true, has_residual: false };

fn cases(may_keep_right: bool) -> impl Strategy<Value = Case> {
    (any::<[bool; 3]>(), prop::bool::weighted(0.85)).prop_map(move |(flags, is_keyed)| {
        let [left, right, has_residual] = flags;
        Case { is_outer: [left, right && may_keep_right], is_keyed, has_residual }
    })
}

fn recencies() -> impl Strategy<Value = Recency> {
    prop_oneof![
        (1..4_usize).prop_map(Recency::Rows),
        (0..20_i64).prop_map(|n| Recency::Span(span(n)))
    ]
}

impl Case {
    fn join(self) -> Join {
        let side = |is_outer| JoinSide {
            input: schema("k bigint, v bigint"),
            given_columns: vec![0, 1],
            is_outer,
            order: BY_TIME,
        };
        let pairs = schema("lk bigint, lv bigint, rk bigint, rv bigint");
        let residual = self.has_residual.then(|| {
            let parameters = Parameters::new();
            let condition = Scope::new(pairs.clone(), &parameters).unwrap().condition(RESIDUAL);
            Program::new(vec![condition.unwrap()], pairs.clone()).unwrap()
        });
        Join { sides: self.is_outer.map(side), key_columns: self.is_keyed.into(), pairs, residual }
    }

    /// The last watermark of `history` is followed by one that shows what is still held.
    fn play(self, factory: &dyn OperatorFactory, history: &[Happening]) -> Outcome {
        let key_columns = Some(self.is_keyed.into());
        let feeding = Feeding { schema: schema("k bigint, v bigint"), key_columns };
        let history = [history, &[Happening::Watermark(1_000_000)]].concat();
        play(factory, &[feeding.clone(), feeding], &history)
    }

    fn is_same_key(self, (_, left): &Row, (_, right): &Row) -> bool {
        !self.is_keyed || left[0].is_some() && left[0] == right[0]
    }

    /// The rows of `right` that are the last for `left`, given all that precede it in order.
    fn last(self, recency: Recency, left: &Row, rights: &[Row]) -> Vec<Row> {
        let of_key = rights.iter().rev().filter(|right| self.is_same_key(left, right)).cloned();
        match recency {
            Recency::Rows(count) => of_key.take(count).collect(),
            Recency::Span(s) => {
                of_key.filter(|r| left.0.0 - r.0.0 <= s.as_nanos() as i64).collect()
            }
        }
    }
}

#[derive(Debug, Default, PartialEq)]
struct Expected {
    rows: Vec<(Time, Cells)>,
    rejected: usize,
}

impl Expected {
    fn rejecting(rejected: usize) -> Self {
        Self { rejected, ..Self::default() }
    }

    /// Adds the join of two sets of rows, each at the later of its times.
    fn add(&mut self, case: Case, sides: [&[Row]; 2], meet: impl Fn(Time, Time) -> bool) {
        let mut matched = [BTreeSet::new(), BTreeSet::new()];
        for left in sides[LEFT] {
            let meets = |right: &&Row| case.is_same_key(left, right) && meet(left.0.0, right.0.0);
            for right in sides[RIGHT].iter().filter(meets) {
                let difference = left.1[1].zip(right.1[1]).map(|(left, right)| left - right);
                if case.has_residual && difference == Some(0) {
                    self.rejected += 1;
                } else if !case.has_residual || difference.is_some_and(|d| 100 / d > -30) {
                    self.rows.push((left.0.0.max(right.0.0), [&left.1[..], &right.1].concat()));
                    matched[LEFT].insert(left);
                    matched[RIGHT].insert(right);
                }
            }
        }
        for side in [LEFT, RIGHT].into_iter().filter(|&side| case.is_outer[side]) {
            for (turn, own) in sides[side].iter().filter(|row| !matched[side].contains(row)) {
                let mut cells = vec![None; 4];
                cells[2 * side..][..2].copy_from_slice(own);
                self.rows.push((turn.0, cells));
            }
        }
    }

    /// Adds the join of one left row, at its own time.
    fn add_lookup(&mut self, case: Case, left: &Row, rights: &[Row]) {
        let first = self.rows.len();
        self.add(case, [std::slice::from_ref(left), rights], |_, _| true);
        self.rows[first..].iter_mut().for_each(|(time, _)| *time = left.0.0);
    }

    fn require(self, outcome: &Outcome) {
        assert_eq!((outcome.sorted_rows(), outcome.rejected), (sorted(self.rows), self.rejected));
    }
}

/// For joins that pass late rows on, which the rig would take for their fault.
fn without_late_rows(mut history: Vec<Happening>) -> Vec<Happening> {
    let mut watermark = Time::MIN;
    for happening in &mut history {
        match happening {
            Happening::Rows(_, rows) => rows.retain(|((time, _), _)| *time >= watermark),
            Happening::Watermark(time) => watermark = *time,
            Happening::Checkpoint | Happening::Restore(_) => {}
        }
    }
    history
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..config() })]

    #[test]
    fn within_a_span(history in history(2), case in cases(true), most in 0..20_i64) {
        let [(lefts, late_lefts), (rights, late_rights)] = [LEFT, RIGHT].map(|s| on_time(&history, s));
        let mut expected = Expected::rejecting(late_lefts + late_rights);
        expected.add(case, [&lefts, &rights], |left, right| (left - right).abs() <= most);

        let outcome = case.play(&WithinJoin { join: case.join(), span: Some(span(most)) }, &history);
        expected.require(&outcome);
        prop_assert_eq!(outcome.held, 0);
    }

    #[test]
    fn forever(history in history(2).prop_map(without_late_rows), case in cases(true)) {
        let [(lefts, _), (rights, _)] = [LEFT, RIGHT].map(|side| on_time(&history, side));
        let mut expected = Expected::default();
        expected.add(case, [&lefts, &rights], |_, _| true);
        expected.require(&case.play(&WithinJoin { join: case.join(), span: None }, &history));
    }

    #[test]
    fn in_windows(history in history(2), case in cases(true), size in 1..25_i64, every in 1..12_i64) {
        let arrivals = arrivals(&history);
        let (mut expected, mut markers) = (Expected::default(), BTreeSet::new());
        let (mut in_any, mut in_open) = (BTreeSet::new(), BTreeSet::new());
        let latest = arrivals.iter().map(|(_, row, _)| row.0.0).max().unwrap_or(0);
        for start in (-100 * every..=latest).step_by(every as usize) {
            let (end, first, mut sides) = (start + size, expected.rows.len(), [vec![], vec![]]);
            for (side, row, watermark) in arrivals.iter().filter(|a| (start..end).contains(&a.1.0.0)) {
                in_any.insert(row);
                if *watermark < end {
                    in_open.insert(row);
                    sides[*side].push(row.clone());
                    if case.is_outer[*side] || case.is_same_key(row, row) {
                        markers.insert((end - 1, LAST_RANK));
                    }
                }
            }
            expected.add(case, [&sides[LEFT], &sides[RIGHT]], |_, _| true);
            for (time, cells) in &mut expected.rows[first..] {
                *time = end - 1;
                cells.extend([Some(start), Some(end)]);
            }
        }
        // A row in a gap between windows is late once its pane has passed.
        let pane = (1..=every).rfind(|pane| size % pane == 0 && every % pane == 0).unwrap();
        let in_gaps = arrivals.iter().filter(|(_, row, _)| !in_any.contains(row));
        expected.rejected += in_gaps.filter(|(_, row, at)| (row.0.0.div_euclid(pane) + 1) * pane <= *at).count();
        expected.rejected += in_any.len() - in_open.len();

        let grid = Grid::new(span(size), span(every), None);
        let outcome = case.play(&WindowJoin { join: case.join(), grid }, &history);
        expected.require(&outcome);
        prop_assert_eq!((BTreeSet::from_iter(outcome.markers), outcome.held), (markers, 0));
    }

    #[test]
    fn as_of(history in history(2), case in cases(false), recency in recencies(), shares_source: bool) {
        let [(lefts, late_lefts), (rights, late_rights)] = [LEFT, RIGHT].map(|s| on_time(&history, s));
        let mut expected = Expected::rejecting(late_lefts + late_rights);
        for left in &lefts {
            let is_seen = |right: &Row| if shares_source { right.0 <= left.0 } else { right.0.0 <= left.0.0 };
            let seen = &rights[..rights.partition_point(is_seen)];
            expected.add_lookup(case, left, &case.last(recency, left, seen));
        }

        let outcome = case.play(&AsOfJoin { join: case.join(), recency, shares_source }, &history);
        expected.require(&outcome);
        // Three keys, and as many released rows as live ones, each of which also has a grave.
        let most_held = if let Recency::Rows(count) = recency { 3 * 3 * count } else { 0 };
        prop_assert!(outcome.held <= most_held);
    }

    #[test]
    fn as_rows_come(
        history in history(2).prop_map(without_late_rows), case in cases(false), recency in recencies(),
    ) {
        let (mut expected, mut rights) = (Expected::default(), Vec::new());
        for (side, row, _) in arrivals(&history) {
            match side {
                LEFT => expected.add_lookup(case, &row, &case.last(recency, &row, &rights)),
                _ => rights.push(row),
            }
        }
        let lookup = LookupJoin { join: case.join(), recency, deletes: Deletes::default(), goes_by_turns: false };
        expected.require(&case.play(&lookup, &history));
    }

    #[test]
    fn in_a_table(history in history(2).prop_map(without_late_rows), case in cases(false)) {
        let (mut expected, mut table) = (Expected::default(), Vec::new());
        for (side, row, _) in arrivals(&history) {
            let (is_delete, has_key) = (row.1[1].is_some_and(|v| v < -3), case.is_same_key(&row, &row));
            if side == LEFT {
                expected.add_lookup(case, &row, &table);
                continue;
            }
            table.retain(|other| !case.is_same_key(&row, other));
            expected.rejected += usize::from(is_delete && !has_key);
            table.extend((!is_delete).then_some(row));
        }
        expected.require(&case.play(&table::DeletingBelow(-3, case.join()), &history));
    }
}

/// The rig gives only numbers, so a table's verdicts are added here.
mod table {
    use std::sync::Arc;

    use arrow::array::{AsArray, BooleanArray, RecordBatch};
    use arrow::datatypes::Int64Type;
    use millrace_dataflow::{Batch, Operator, Result, Segment};

    use super::*;

    const COLUMNS: &str = "k bigint, v bigint, is_delete boolean";

    pub struct DeletingBelow(pub i64, pub Join);

    struct Marking(i64, Box<dyn Operator>);

    impl OperatorFactory for DeletingBelow {
        fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
            let mut join = self.1.clone();
            join.sides[RIGHT].input = schema(COLUMNS);
            let deletes = Deletes { tombstone: None, condition: Some(2) };
            let table =
                LookupJoin { join, recency: Recency::Rows(1), deletes, goes_by_turns: false }
                    .open(channel)?;
            Ok(Box::new(Marking(self.0, table)))
        }
    }

    impl Operator for Marking {
        fn process(&mut self, side: Inlet, mut batch: Batch, output: &mut Output) -> Result<()> {
            if side == RIGHT {
                let mut columns = batch.rows.columns().to_vec();
                let values = columns[1].as_primitive::<Int64Type>();
                let verdicts = BooleanArray::from_unary(values, |value| value < self.0);
                columns.push(Arc::new(verdicts));
                batch = batch.with_columns(schema(COLUMNS), columns)?;
            }
            self.1.process(side, batch, output)
        }

        fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
            self.1.advance(watermark, output)
        }

        fn checkpoint(&mut self, output: &mut Output) -> Result<Vec<Segment>> {
            self.1.checkpoint(output)
        }

        fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
            self.1.restore(watermark, segments)
        }
    }
}

#[test]
fn a_hot_key_gives_every_pair_once_and_a_batch_at_a_time() {
    const ROWS: i64 = 150;
    let (join, recency) = (|| INNER.join(), Recency::Rows(ROWS as usize));
    let factories: [Box<dyn OperatorFactory>; 4] = [
        Box::new(WithinJoin { join: join(), span: None }),
        Box::new(WindowJoin { join: join(), grid: Grid::new(span(10), span(10), None) }),
        Box::new(AsOfJoin { join: join(), recency, shares_source: false }),
        Box::new(LookupJoin {
            join: join(),
            recency,
            deletes: Deletes::default(),
            goes_by_turns: false,
        }),
    ];
    let rows = Vec::from_iter((0..ROWS).map(|v| ((0, 0), vec![Some(1), Some(v)])));
    let batch = batch_of(&schema("k bigint, v bigint"), &rows);
    for factory in factories {
        let (mut operator, mut output) = (factory.open(Channel::ONLY).unwrap(), Output::default());
        operator.process(RIGHT, batch.clone(), &mut output).unwrap();
        operator.process(LEFT, batch.clone(), &mut output).unwrap();
        let mut pairs = Vec::new();
        output.has_more = true;
        while output.has_more || !output.batches.is_empty() {
            let given = pairs.len();
            pairs.extend(std::mem::take(&mut output).batches.iter().flat_map(integers));
            assert!(pairs.len() - given <= BATCH_ROWS);
            operator.advance(10, &mut output).unwrap();
        }
        let all = (0..ROWS * ROWS).map(|n| [1, n / ROWS, 1, n % ROWS].map(Some));
        assert!(pairs.iter().map(|cells| &cells[..4]).eq(all));
    }
}
