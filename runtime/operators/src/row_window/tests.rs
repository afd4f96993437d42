//! Compares every kind of window with a naive model that sees each key's rows all at once.

use std::collections::BTreeMap;

use arrow::compute::SortOptions;
use arrow::datatypes::Schema;
use millrace_dataflow::{Time, Turn};
use millrace_sql::{Expression, Framing, Parameters, Scope};
use proptest::prelude::*;

use super::*;
use crate::testing::{BY_TIME, Cells, Feeding, Happening, Outcome, Row, arrivals, config, history};
use crate::testing::{on_time, play, schema, sorted};

/// One of each way to compute a call.
const COMPUTE: &str = "count(*), min(v), max(v) filter (where v < 0), sum(cast(v as double)), \
                       count(distinct v), bit_xor(v), first_value(v), last_value(v)";

const UNIT: i128 = 1_000_000_000;

fn computed(rows: &[Row]) -> Cells {
    let values = || rows.iter().filter_map(|(_, cells)| cells[1]);
    let mut distinct = sorted(values());
    distinct.dedup();
    vec![
        Some(rows.len() as i64),
        values().min(),
        values().filter(|&v| v < 0).max(),
        values().reduce(|a, b| a + b),
        Some(distinct.len() as i64),
        values().reduce(|a, b| a ^ b),
        rows[0].1[1],
        rows[rows.len() - 1].1[1],
    ]
}

fn input() -> SchemaRef {
    schema("k bigint, v bigint")
}

fn with_scope<T>(work: impl FnOnce(&Scope) -> T) -> T {
    work(&Scope::new(input(), &Parameters::new()).unwrap())
}

fn run(
    window: RowWindow,
    order: Order,
    mut operands: Vec<Expression>,
    product: Product,
    history: &[Happening],
) -> Outcome {
    let has_delta =
        matches!(window.policy, Policy::Delta(_)) || matches!(window.extent(), Extent::Delta(_));
    let measure = has_delta.then_some(operands.len());
    operands
        .extend(measure.map(|_| {
            with_scope(|scope| scope.expression("coalesce(v, 0)").unwrap().cast(MEASURE))
        }));
    let operands = Operands::new(operands, input()).unwrap();
    let inlets = [
        Feeding { schema: input(), key_columns: Some(1) },
        Feeding { schema: Schema::empty().into(), key_columns: None },
    ];
    play(
        &RowWindows { window, order, operands, key_columns: 1, measure, product },
        &inlets,
        history,
    )
}

fn aggregate(window: RowWindow, order: Order, history: &[Happening]) -> Outcome {
    let (has_bounds, rows_come_in_order) = (window.has_bounds(), !window.takes_stragglers());
    let framing = Framing { has_bounds, has_early_results: false, rows_come_in_order };
    let sql =
        with_scope(|scope| scope.aggregation(&scope.list("k").unwrap(), COMPUTE, framing).unwrap());
    let calls = sql.calls.into_iter().map(|call| (call, window.extent())).collect();
    run(
        window,
        order,
        sql.per_row,
        Product::Values { calls, passed: None, output: sql.group },
        history,
    )
}

fn by_key(rows: impl IntoIterator<Item = Row>) -> Vec<Vec<Row>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    rows.into_iter().for_each(|row| keys.entry(row.1[0]).or_default().push(row));
    keys.into_values().collect()
}

fn time(row: &Row) -> Time {
    row.0.0
}

fn measure(row: &Row) -> i128 {
    i128::from(row.1[1].unwrap_or(0)) * UNIT
}

/// The rows within `extent` of the last of `rows`.
fn within(rows: &[Row], extent: Extent) -> &[Row] {
    let highest = |rows: &[Row]| rows.iter().map(measure).max().unwrap();
    let is_within = |index: usize| match extent {
        Extent::Rows(count) => rows.len() - index <= count as usize,
        Extent::Span(span) => time(&rows[rows.len() - 1]) - time(&rows[index]) <= span,
        Extent::Delta(most) => highest(rows) - highest(&rows[..=index]) <= most,
        Extent::All => true,
    };
    &rows[(0..rows.len()).position(is_within).unwrap()..]
}

/// The rows of each result of one key.
fn windows(rows: &[Row], window: RowWindow, markers: &[Turn]) -> Vec<Vec<Row>> {
    let stays = |a: &Row, b: &Row| window.key_timeout.is_none_or(|most| time(b) - time(a) <= most);
    let mut windows = Vec::new();
    for rows in rows.chunk_by(stays) {
        match window.policy {
            Policy::Rows(count) => windows.extend(rows.chunks(count as usize)),
            Policy::Punctuation => {
                windows
                    .extend(rows.chunk_by(|a, b| !markers.iter().any(|m| (a.0..b.0).contains(m))));
            }
            Policy::Delta(most) => {
                let mut rest = rows;
                while let Some(first) = rest.first() {
                    let end = rest.iter().position(|row| measure(row) - measure(first) > most);
                    windows.push(rest.split_off(..end.unwrap_or(rest.len())).unwrap());
                }
            }
            Policy::Sliding { extent, trigger, waits_until_full } => {
                for seen in 1..=rows.len() {
                    let (so_far, last) = (&rows[..seen], time(&rows[seen - 1]));
                    let is_full = match extent {
                        Extent::Rows(count) => seen as u64 >= count,
                        Extent::Span(span) => last - time(&rows[0]) >= span,
                        Extent::Delta(most) => {
                            so_far.iter().any(|r| measure(r) - measure(&rows[0]) >= most)
                        }
                        Extent::All => true,
                    };
                    let fires = match trigger {
                        Trigger::Rows(every) => (seen as u64).is_multiple_of(every),
                        Trigger::Span(every) => rows.get(seen).is_none_or(|next| {
                            time(next).div_euclid(every) > last.div_euclid(every)
                        }),
                    };
                    windows.extend(
                        (fires && (is_full || !waits_until_full)).then(|| within(so_far, extent)),
                    );
                }
            }
            Policy::Session { .. } => unreachable!("it has a model of its own"),
        }
    }
    windows.into_iter().map(<[Row]>::to_vec).collect()
}

fn any_window() -> impl Strategy<Value = RowWindow> {
    let rows = prop_oneof![1..5_u64, 17..20_u64];
    let delta = (0..8_i128).prop_map(|most| most * UNIT);
    let extent = prop_oneof![
        rows.prop_map(Extent::Rows),
        (1..40_i64).prop_map(Extent::Span),
        delta.clone().prop_map(Extent::Delta),
        Just(Extent::All),
    ];
    let trigger = prop_oneof![
        Just(Trigger::Rows(1)),
        (2..30_u64).prop_map(|n| Trigger::Rows(n.isqrt())),
        (1..12_i64).prop_map(Trigger::Span)
    ];
    let sliding =
        (extent, trigger, any::<bool>()).prop_map(|(extent, trigger, waits_until_full)| {
            Policy::Sliding { extent, trigger, waits_until_full }
        });
    let policy = prop_oneof![
        1 => (1..6_u64).prop_map(Policy::Rows),
        1 => delta.prop_map(Policy::Delta),
        1 => Just(Policy::Punctuation),
        5 => sliding,
    ];
    (policy, prop::option::of(12..30_i64))
        .prop_map(|(policy, key_timeout)| RowWindow { policy, key_timeout })
}

/// A history for `window`, and the rows of each result that it should give.
fn expectation(window: RowWindow, history: &mut Vec<Happening>) -> (Vec<Vec<Row>>, usize) {
    history
        .retain(|it| window.policy == Policy::Punctuation || !matches!(it, Happening::Rows(1, _)));
    let markers: Vec<_> = on_time(history, 1).0.into_iter().map(|(turn, _)| turn).collect();
    let (rows, late) = on_time(history, 0);
    (by_key(rows).iter().flat_map(|rows| windows(rows, window, &markers)).collect(), late)
}

fn cells(outcome: &Outcome) -> Vec<Cells> {
    sorted(outcome.rows.iter().map(|(_, cells)| cells.clone()))
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 200, ..config() })]

    #[test]
    fn aggregates_match_a_naive_model(window in any_window(), mut history in history(2)) {
        let (windows, late) = expectation(window, &mut history);
        let expected = windows.iter().map(|rows| {
            let last = time(&rows[rows.len() - 1]);
            let bounds = if let Extent::Span(span) = window.extent() { vec![Some(last - span), Some(last)] } else { vec![] };
            [vec![rows[0].1[0]], computed(rows), bounds].concat()
        });
        let outcome = aggregate(window, BY_TIME, &history);
        prop_assert_eq!((cells(&outcome), outcome.rejected), (sorted(expected), late));
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn sorts_match_a_naive_model(window in any_window(), mut history in history(2), limit in 1..4_usize) {
        prop_assume!(window.policy != RowWindow::RUNNING.policy);
        let expected = expectation(window, &mut history).0.into_iter().flat_map(|mut rows| {
            rows.sort_by_key(|(_, cells)| cells[1]);
            (1..).zip(rows).take(limit).map(|(place, (_, cells))| [cells, vec![Some(place)]].concat())
        });
        let (order, output) = (vec![(1, SortOptions::default())], schema("k bigint, v bigint, place bigint"));
        let ranking = Ranking { order, limit, ties: false, passed: 0..2, output };
        let outcome = run(window, BY_TIME, Expression::columns(&input()), Product::Sorted(ranking), &history);
        prop_assert_eq!(cells(&outcome), sorted(expected));
    }

    #[test]
    fn without_event_time_rows_are_taken_as_they_come(history in history(1), count in 1..5_u64) {
        let window = RowWindow::per_row(Extent::Rows(count));
        let mut history = history;
        history.retain(|happening| !matches!(happening, Happening::Watermark(_)));
        let keys = by_key(arrivals(&history).into_iter().map(|(_, row, _)| row));
        let windows = keys.iter().flat_map(|rows| windows(rows, window, &[]));
        let expected = windows.map(|rows| [vec![rows[0].1[0]], computed(&rows)].concat());
        prop_assert_eq!(cells(&aggregate(window, Order::Arrival, &history)), sorted(expected));
    }

    #[test]
    fn sessions_match_a_model_that_merges_them(history in history(1), gap in 1..8_i64) {
        let (mut open, mut closed, mut late) = (Vec::<Vec<Row>>::new(), Vec::new(), 0);
        let end = |rows: &[Row]| time(&rows[rows.len() - 1]) + gap;
        for (_, row, watermark) in arrivals(&history) {
            closed.extend(open.extract_if(.., |rows| end(rows) < watermark));
            let touches = |rows: &mut Vec<Row>| {
                rows[0].1[0] == row.1[0] && (time(&rows[0]) - gap..=end(rows)).contains(&time(&row))
            };
            let merged = sorted(open.extract_if(.., touches).flatten().chain([row.clone()]));
            if end(&merged) < watermark { late += 1 } else { open.push(merged) }
        }
        let expected = closed.iter().chain(&open).map(|rows| {
            (end(rows) - 1, [vec![rows[0].1[0]], computed(rows), vec![Some(time(&rows[0])), Some(end(rows))]].concat())
        });
        let window = RowWindow { policy: Policy::Session { gap }, key_timeout: None };
        let outcome = aggregate(window, BY_TIME, &history);
        prop_assert_eq!((outcome.sorted_rows(), outcome.rejected), (sorted(expected), late));
    }

    #[test]
    fn over_matches_a_naive_model(history in history(1)) {
        let sql = "lag(v, 2) over (partition by k), row_number() over (partition by k), \
                   max(v) over (partition by k rows 20 preceding), \
                   count(v) over (partition by k range interval '9 nanoseconds' preceding)";
        let over = with_scope(|scope| scope.over(sql, &Default::default()).unwrap().unwrap());
        let calls = over.calls.into_iter().map(|(call, reach)| (call, reach.into()));
        let passed = Some(over.per_row.len()..over.per_row.len() + 2);
        let output = Schema::new([&input().fields()[..], over.values.fields()].concat()).into();
        let product = Product::Values { calls: calls.collect(), passed, output };
        let operands = [over.per_row, Expression::columns(&input())].concat();

        let mut expected = Vec::new();
        for rows in by_key(on_time(&history, 0).0) {
            for (index, row) in rows.iter().enumerate() {
                let values = |extent| within(&rows[..=index], extent).iter().filter_map(|row| row.1[1]);
                let lag = index.checked_sub(2).and_then(|earlier| rows[earlier].1[1]);
                let seen = [lag, Some(index as i64 + 1), values(Extent::Rows(21)).max(), Some(values(Extent::Span(9)).count() as i64)];
                expected.push((time(row), [&row.1[..], &seen].concat()));
            }
        }
        let outcome = run(RowWindow::RUNNING, BY_TIME, operands, product, &history);
        prop_assert_eq!(outcome.sorted_rows(), sorted(expected));
    }
}

#[test]
fn nothing_is_held_once_time_has_passed() {
    let rows = (0..100).map(|n| ((n, 0), vec![Some(n % 7), Some(n)])).collect();
    let history = [
        Happening::Rows(0, rows),
        Happening::Watermark(60),
        Happening::Checkpoint,
        Happening::Watermark(200),
    ];
    for window in [
        RowWindow::per_row(Extent::Span(50)),
        RowWindow { policy: Policy::Session { gap: 50 }, key_timeout: None },
        RowWindow { key_timeout: Some(50), ..RowWindow::per_row(Extent::Rows(3)) },
    ] {
        assert_eq!(aggregate(window, BY_TIME, &history).held, 0, "{window:?}");
    }
}
