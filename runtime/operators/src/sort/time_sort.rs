//! Sorts windows of time.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::RecordBatch;
use millrace_dataflow::{BATCH_ROWS, Batch, Channel, Inlet, LAST_RANK, Operator, OperatorFactory};
use millrace_dataflow::{Output, Result, Segment, Time, rank_of_hash, row_hashes};

use super::Ranking;
use super::ranking::Placed;
use crate::grid::Pane;
use crate::operands::Evaluating;
use crate::state::{Filing, Keyed, RowId, RowStore, group_by_slot};
use crate::{Grid, Operands, Order};

/// The operation `sort`, over windows of time.
#[derive(Clone)]
pub struct TimeSort {
    /// The windows.
    pub grid: Grid,
    /// What is late.
    pub order: Order,
    /// Gives the columns that `ranking` works with.
    pub operands: Operands,
    /// How many of those are the key.
    pub key_columns: usize,
    /// Which rows are given.
    pub ranking: Ranking,
}

impl OperatorFactory for TimeSort {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Sorting {
            settings: self.clone(),
            operands: self.operands.in_channel(channel)?,
            store: RowStore::new("rows", self.operands.output(), Filing::ByKey(self.key_columns)),
            panes: BTreeMap::new(),
            watermark: Time::MIN,
            reached: Pane::MIN,
        }))
    }
}

struct Sorting {
    settings: TimeSort,
    operands: Evaluating,
    store: RowStore,
    panes: BTreeMap<Pane, Contenders>,
    watermark: Time,
    /// The boundary up to which windows have been given.
    reached: Pane,
}

#[derive(Default)]
struct Contenders {
    ids: Vec<RowId>,
    /// How many there were after the last pruning.
    pruned: usize,
}

impl Sorting {
    fn keep(&mut self, batch: &Batch) -> Result<()> {
        let ids = self.store.append(batch)?;
        self.enter(batch, ids)
    }

    fn enter(&mut self, batch: &Batch, mut ids: Range<RowId>) -> Result<()> {
        let times = batch.times.as_ref().map_or(&[][..], |times| times.values());
        let mut grown = Vec::new();
        for run in self.settings.grid.panes_of(times).chunk_by(|a, b| a == b) {
            let contenders = self.panes.entry(run[0]).or_default();
            contenders.ids.extend(ids.by_ref().take(run.len()));
            if self.settings.ranking.limit < usize::MAX
                && contenders.ids.len() > 2 * contenders.pruned + BATCH_ROWS
            {
                grown.push(run[0]);
                contenders.pruned = contenders.ids.len();
            }
        }
        grown.into_iter().try_for_each(|pane| self.prune(pane))
    }

    /// A row that is not among the first of its pane is not among those of any window.
    fn prune(&mut self, pane: Pane) -> Result<()> {
        let ids = self.panes.remove(&pane).unwrap_or_default().ids;
        let mut stays = vec![false; ids.len()];
        self.rank(&ids)?.1.iter().for_each(|placed| stays[placed.row as usize] = true);
        let (kept, beaten): (Vec<_>, Vec<_>) =
            ids.into_iter().zip(stays).partition(|(_, stays)| *stays);
        beaten.into_iter().for_each(|(id, _)| self.store.release(id));
        let ids: Vec<_> = kept.into_iter().map(|(id, _)| id).collect();
        self.panes.insert(pane, Contenders { pruned: ids.len(), ids });
        Ok(())
    }

    fn rank(&self, ids: &[RowId]) -> Result<(Batch, Vec<Placed>)> {
        let (rows, key) = (self.store.gather(ids.iter().copied())?, ..self.settings.key_columns);
        let mut keys = Keyed::<()>::new(&self.store.schema().fields()[key])?;
        let (order, stretches) = group_by_slot(&keys.slots(&rows.rows.columns()[key], rows.len())?);
        let groups = stretches.into_iter().map(|(_, stretch)| order[stretch].to_vec());
        let placed = self.settings.ranking.pick(&rows, groups)?;
        Ok((rows, placed))
    }

    fn fire(&self, window: Pane, output: &mut Output) -> Result<()> {
        let TimeSort { grid, ranking, key_columns, .. } = &self.settings;
        let ids = self.panes.range(grid.panes(window)).flat_map(|(_, pane)| &pane.ids);
        let (rows, placed) = self.rank(&Vec::from_iter(ids.copied()))?;
        let hashes = row_hashes(&rows.rows.columns()[..*key_columns], rows.len())?;
        let firsts = placed.iter().filter(|placed| placed.index == 0);
        let ranks: Vec<_> = firsts.map(|first| rank_of_hash(hashes[first.row as usize])).collect();
        let time = grid.bounds(window).end - 1;
        for placed in placed.chunks(BATCH_ROWS) {
            output.batches.push(ranking.present(&rows, placed, |group| (time, ranks[group]))?);
        }
        output.markers.push((time, LAST_RANK));
        Ok(())
    }
}

impl Operator for Sorting {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let late_before = self.settings.order.late_before(&batch, self.watermark);
        let batch = self.settings.grid.without_late_rows(batch, late_before, output)?;
        self.keep(&self.operands.replace(batch, output)?)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        let (grid, limit) = (&self.settings.grid, self.settings.grid.reached(watermark));
        let first_from = |pane| self.panes.range(pane..).next().map(|(&pane, _)| pane);
        let closed =
            grid.next_window(self.reached, first_from).filter(|&w| grid.panes(w).end <= limit);
        closed.map(|window| self.fire(window, output)).transpose()?;
        output.has_more = closed.is_some();
        (self.watermark, self.reached) = (watermark, closed.map_or(limit, |w| grid.panes(w).end));
        while let Some(first) = self.panes.first_entry()
            && grid.is_expired(*first.key(), self.reached)
        {
            first.remove().ids.into_iter().for_each(|id| self.store.release(id));
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        self.store.snapshot()
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        (self.watermark, self.reached) = (watermark, self.settings.grid.reached(watermark));
        self.store
            .restore(&segments)?
            .into_iter()
            .try_for_each(|rows| self.enter(&rows.batch, rows.ids))
    }
}

#[cfg(test)]
mod tests {
    use arrow::compute::SortOptions;
    use millrace_sql::Expression;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{BY_TIME, Feeding, Happening, Outcome, arrivals, config, history, play};
    use crate::testing::{schema, sorted, span};

    fn top(limit: usize, ties: bool, [size, every]: [i64; 2], history: &[Happening]) -> Outcome {
        let input = schema("k bigint, v bigint");
        let order = vec![(1, SortOptions { descending: true, nulls_first: false })];
        let output = schema("k bigint, v bigint, place bigint");
        let sort = TimeSort {
            grid: Grid::new(span(size), span(every), None),
            order: BY_TIME,
            operands: Operands::new(Expression::columns(&input), input.clone()).unwrap(),
            key_columns: 1,
            ranking: Ranking { order, limit, ties, passed: 0..2, output },
        };
        play(&sort, &[Feeding { schema: input, key_columns: Some(1) }], history)
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn matches_a_naive_model(history in history(1), size in 1..30_i64, every in prop::sample::select(vec![2_i64, 5, 12]), limit in 1..5_usize, ties: bool) {
            let (arrivals, mut expected) = (arrivals(&history), Vec::new());
            for start in (-120..1500).step_by(every as usize) {
                for key in [None, Some(0), Some(1), Some(2)] {
                    let rows = arrivals.iter().filter(|(_, ((time, _), cells), watermark)| {
                        cells[0] == key && (start..start + size).contains(time) && *watermark < start + size
                    });
                    let values = sorted(rows.map(|(_, (_, cells), _)| cells[1]));
                    for (index, &value) in values.iter().rev().enumerate() {
                        let ahead = if ties { values.iter().filter(|&&v| v > value).count() } else { index };
                        expected.extend((ahead < limit).then(|| (start + size - 1, vec![key, value, Some(ahead as i64 + 1)])));
                    }
                }
            }
            prop_assert_eq!(top(limit, ties, [size, every], &history).sorted_rows(), sorted(expected));
        }
    }

    #[test]
    fn rows_that_cannot_make_the_limit_are_not_held() {
        let rows =
            |first: i64| (first..first + 5000).map(|v| ((0, 0), vec![None, Some(v)])).collect();
        let history: Vec<_> = (0..10).map(|round| Happening::Rows(0, rows(5000 * round))).collect();
        let outcome = top(1, false, [10, 10], &history);
        assert_eq!(outcome.rows, [(9, vec![None, Some(49_999), Some(1)])]);
        assert!(outcome.held < 2 * BATCH_ROWS);
    }
}
