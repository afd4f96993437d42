//! Compares sliding windows and early results with a naive model, at random widths.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use millrace_dataflow::{Batch, Channel, Operator, OperatorFactory, Output, Result, Time};
use millrace_sql::{Framing, Parameters, Scope};
use proptest::prelude::*;

use super::*;
use crate::testing::{self, BY_TIME, Feeding, arrivals, config, history, play, sorted, span};
use crate::testing::{Happening, Outcome};

/// Both halves in each channel, as if rows had been shuffled by key before them.
struct BothHalves(Combine, TimeWindows);
struct Fused(Box<dyn Operator>, Box<dyn Operator>);

impl OperatorFactory for BothHalves {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Fused(self.0.open(channel)?, self.1.open(channel)?)))
    }
}

impl Fused {
    fn combine(&mut self, output: &mut Output, call: impl FnOnce(&mut dyn Operator, &mut Output)) {
        let mut partials = Output::default();
        call(&mut *self.0, &mut partials);
        partials.batches.into_iter().for_each(|batch| self.1.process(0, batch, output).unwrap());
    }
}

impl Operator for Fused {
    fn process(&mut self, _: usize, batch: Batch, output: &mut Output) -> Result<()> {
        self.combine(output, |first, partials| first.process(0, batch, partials).unwrap());
        Ok(())
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.combine(output, |first, partials| first.advance(watermark, partials).unwrap());
        self.1.advance(watermark, output)
    }

    fn checkpoint(&mut self, output: &mut Output) -> Result<Vec<Segment>> {
        self.combine(output, |first, partials| drop(first.checkpoint(partials).unwrap()));
        self.1.checkpoint(output)
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.0.restore(watermark, Vec::new())?;
        self.1.restore(watermark, segments)
    }
}

fn run(
    compute: &str,
    [size, every]: [i64; 2],
    tick: Option<i64>,
    history: &[Happening],
) -> Outcome {
    let (input, parameters) = (testing::schema("k bigint, v bigint"), Parameters::new());
    let scope = Scope::new(input.clone(), &parameters).unwrap();
    let framing =
        Framing { has_bounds: true, has_early_results: tick.is_some(), ..Framing::default() };
    let sql = scope.aggregation(&scope.list("k").unwrap(), compute, framing).unwrap();
    let grid = Grid::new(span(size), span(every), None);
    let grid = tick.map_or(grid.clone(), |tick| grid.in_panes_of(span(tick)).unwrap());
    let aggregation = WindowedAggregation::new(sql, grid);
    let combine = Combine::new(aggregation.clone(), input.clone(), BY_TIME).unwrap();
    let halves = BothHalves(combine, TimeWindows::new(aggregation).unwrap());
    play(&halves, &[Feeding { schema: input, key_columns: Some(1) }], history)
}

#[test]
fn blocks_of_many_keys_give_what_their_panes_would_also_after_a_straggler() {
    const KEYS: i64 = 300;
    let rows = |time| {
        Happening::Rows(0, (0..KEYS).map(|k| ((time, 0), vec![Some(k), Some(time)])).collect())
    };
    let mut history: Vec<_> = (0..40).map(rows).collect();
    history.extend([
        Happening::Watermark(30),
        rows(20),
        Happening::Watermark(35),
        Happening::Restore(2),
    ]);
    let expected = (-18..40).flat_map(|start: i64| {
        let (end, straggler) = (start + 19, if (12..=20).contains(&start) { 20 } else { 0 });
        let total = (start.max(0)..end.min(40)).sum::<i64>() + straggler;
        (0..KEYS).map(move |k| (end - 1, [k, total, start, end].map(Some).to_vec()))
    });
    assert_eq!(run("sum(v)", [19, 1], None, &history).sorted_rows(), sorted(expected));
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn sliding_and_early_results_match_a_naive_model(
        history in history(1),
        size in prop::sample::select(vec![4_i64, 6, 12, 40]),
        every in prop::sample::select(vec![2_i64, 4, 6, 12]),
        tick in prop::option::of(prop::sample::select(vec![1_i64, 2])),
    ) {
        let arrivals = arrivals(&history);
        let (mut expected, mut markers) = (Vec::new(), Vec::new());
        for start in (-120..1500).step_by(every as usize) {
            let end = start + size;
            let ticks = (start + 1..end).filter(|at| tick.is_some_and(|tick| at % tick == 0));
            for (at, key) in ticks.chain([end]).flat_map(|at| [None, Some(0), Some(1), Some(2)].map(|k| (at, k))) {
                let counts = |(_, ((time, _), cells), watermark): &&(_, testing::Row, Time)| {
                    cells[0] == key && (start..at).contains(time) && *watermark < at
                };
                let rows = sorted(arrivals.iter().filter(counts).map(|(_, row, _)| row));
                let Some(((latest, _), last)) = rows.last() else { continue };
                if at == end || *latest >= at - tick.unwrap() {
                    let total = rows.iter().filter_map(|(_, cells)| cells[1]).reduce(|a, b| a + b);
                    let mut cells = vec![key, total, rows[0].1[1], last[1], Some(start), Some(end)];
                    cells.extend(tick.map(|_| Some((at == end).into())));
                    expected.push((at - 1, cells));
                    markers.push(at - 1);
                }
            }
        }
        let is_late = |(_, ((time, _), _), watermark): &&(_, testing::Row, Time)| {
            let last_end = time.div_euclid(every) * every + size;
            last_end <= *watermark && *time < last_end
        };

        let outcome = run("sum(v), first_value(v), last_value(v)", [size, every], tick, &history);
        prop_assert_eq!(outcome.sorted_rows(), sorted(expected));
        prop_assert_eq!(BTreeSet::from_iter(outcome.markers.iter().map(|m| m.0)), BTreeSet::from_iter(markers));
        if every <= size {
            prop_assert_eq!(outcome.rejected, arrivals.iter().filter(is_late).count());
        }
    }
}
