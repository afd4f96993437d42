//! The second half of an aggregate: keeps partial results, and gives each window's when it closes.

use std::ops::Range;
use std::sync::Arc;

use anyhow::anyhow;
use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, TimestampNanosecondArray,
};
use arrow::compute::{filter_record_batch, not, sort_to_indices};
use arrow::datatypes::Int64Type;
use millrace_dataflow::{
    BATCH_ROWS, Batch, Channel, Fault, Inlet, KEY_GROUPS, LAST_RANK, Operator,
};
use millrace_dataflow::{OperatorFactory, Output, Rejection, Result, Segment, Time};
use millrace_sql::{Program, SqlError};

use super::WindowedAggregation;
use super::blocks::Blocks;
use super::groups::Groups;
use super::merge::{coalesced, merge};
use super::partials::{key_groups_of, moved, panes};
use super::segments::Segments;
use crate::grid::Pane;
use crate::operands::conform;
use crate::select::{Select, Selecting};
use crate::state::Keyed;

/// Turns partial results into one row for each key and window.
pub struct TimeWindows {
    aggregation: Arc<WindowedAggregation>,
    results: Select,
}

impl TimeWindows {
    /// The second half of `aggregation`.
    pub fn new(aggregation: Arc<WindowedAggregation>) -> Result<Self, SqlError> {
        let sql = &aggregation.sql;
        Ok(Self {
            results: Select(Program::new(sql.results.clone(), sql.group.clone())?),
            aggregation,
        })
    }
}

impl OperatorFactory for TimeWindows {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Windows {
            aggregation: self.aggregation.clone(),
            results: self.results.in_channel(channel)?,
            settled: Segments::new("settled", self.aggregation.clone()),
            ahead: Segments::new("ahead", self.aggregation.clone()),
            blocks: Blocks::new(self.aggregation.clone()),
            reached: Pane::MIN,
        }))
    }
}

struct Windows {
    aggregation: Arc<WindowedAggregation>,
    results: Selecting,
    /// What results are made of, in as few panes as the windows allow.
    settled: Segments,
    /// With early results, the panes that have not ended yet.
    ahead: Segments,
    blocks: Blocks,
    /// The boundary up to which results have been given.
    reached: Pane,
}

impl Windows {
    fn reject_late(&self, partials: &RecordBatch, row: usize) -> Result<Rejection> {
        let [origin, Some(record)] = self.aggregation.layout.row(partials, row) else {
            return Err(Fault::fatal(anyhow!("combined rows arrived after their window closed")));
        };
        Ok(Rejection {
            reason: self.aggregation.grid.late(panes(partials)[row]),
            origin: origin.map(str::to_owned),
            record: record.to_owned(),
        })
    }

    fn settle(&mut self, mut partials: RecordBatch) -> Result<()> {
        let stride = self.aggregation.grid.stride();
        if stride > 1 {
            partials = moved(&partials, |pane| pane - pane.rem_euclid(stride))?;
        }
        panes(&partials).chunk_by(|a, b| a == b).for_each(|run| self.blocks.invalidate(run[0]));
        self.settled.add(partials)
    }

    /// The next window that closes and holds anything.
    fn next_window(&self) -> Option<Range<Pane>> {
        let first_from = |pane| {
            self.settled.first_from(pane).into_iter().chain(self.ahead.first_from(pane)).min()
        };
        let grid = &self.aggregation.grid;
        grid.next_window(self.reached, first_from).map(|window| grid.panes(window))
    }

    /// Gives the results of some next boundaries up to `limit`, and says whether there were any.
    fn fire_next(&mut self, limit: Pane, output: &mut Output) -> Result<bool> {
        let tick = self.ahead.first_from(Pane::MIN).map(|pane| pane + 1).filter(|&t| t <= limit);
        let (mut parts, mut rows) = (Vec::new(), 0);
        // Many small windows go through one table. One that ends at the tick still lacks its news.
        while rows < BATCH_ROWS
            && let Some(window) = self.next_window()
            && window.end <= tick.map_or(limit, |tick| tick - 1)
        {
            let cover = self.blocks.cover(&window, &self.settled)?;
            rows += cover.iter().map(RecordBatch::num_rows).sum::<usize>();
            parts.extend(cover);
            self.reached = window.end;
        }
        match tick {
            _ if rows > 0 => self.emit(parts, None, output)?,
            Some(tick) => self.fire_early(tick, output)?,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Settles the pane before `tick`, and gives the results so far of the keys that it changes.
    fn fire_early(&mut self, tick: Pane, output: &mut Output) -> Result<()> {
        let news = self.ahead.take(|pane| pane < tick);
        news.iter().try_for_each(|partials| self.settle(partials.clone()))?;
        let (mut finished, mut unfinished) = (Vec::new(), Vec::new());
        for window in self.aggregation.grid.windows_of(tick - 1) {
            let parts = self.blocks.cover(&(window..tick), &self.settled)?;
            let is_finished = self.aggregation.grid.panes(window).end == tick;
            if is_finished { &mut finished } else { &mut unfinished }.extend(parts);
        }
        self.reached = tick;
        self.emit(finished, None, output)?;
        self.emit(self.of_changed_keys(&unfinished, &news)?, Some(tick), output)
    }

    /// What `parts` hold for the keys that have `news`.
    fn of_changed_keys(
        &self,
        parts: &[RecordBatch],
        news: &[RecordBatch],
    ) -> Result<Vec<RecordBatch>> {
        let (layout, sql) = (&self.aggregation.layout, &self.aggregation.sql);
        let mut keys = Keyed::<()>::new(&sql.group.fields()[..sql.key_columns])?;
        let mut has_news = [false; KEY_GROUPS];
        for news in news {
            keys.slots(layout.key(news), news.num_rows())?;
            key_groups_of(news).iter().for_each(|&group| has_news[usize::from(group)] = true);
        }
        let changed = |part: &RecordBatch| {
            let may_be = key_groups_of(part).iter().map(|&group| has_news[usize::from(group)]);
            let part = filter_record_batch(part, &BooleanArray::from_iter(may_be))?;
            let found = keys.find(layout.key(&part), part.num_rows())?;
            Ok(filter_record_batch(
                &part,
                &BooleanArray::from_iter(found.iter().map(Option::is_some)),
            )?)
        };
        parts.iter().map(changed).collect()
    }

    /// Gives the results of the windows that `parts` have as their panes: final, or at `early`.
    fn emit(
        &mut self,
        parts: Vec<RecordBatch>,
        early: Option<Pane>,
        output: &mut Output,
    ) -> Result<()> {
        for groups in merge(&self.aggregation, &coalesced(&self.aggregation, parts)?) {
            let batch = self.finish(groups?, early)?;
            let times = batch.times.iter().flat_map(|times| times.values().chunk_by(|a, b| a == b));
            output.markers.extend(times.map(|run| (run[0], LAST_RANK)));
            self.results.process(0, batch, output)?;
        }
        Ok(())
    }

    /// The finished groups, in the order of their windows.
    fn finish(&self, groups: Groups, early: Option<Pane>) -> Result<Batch> {
        let (grid, mut columns) = (&self.aggregation.grid, groups.into_values()?);
        let windows = columns.remove(0).as_primitive::<Int64Type>().clone();
        let (mut starts, mut ends, len) = (Vec::new(), Vec::new(), windows.len());
        for run in windows.values().chunk_by(|a, b| a == b) {
            let bounds = grid.bounds(run[0]);
            starts.extend(run.iter().map(|_| bounds.start));
            ends.extend(run.iter().map(|_| bounds.end));
        }
        // A result has the time of its last instant, so that windows can feed windows.
        let tick = early.map(|boundary| grid.start_of(boundary));
        let times = Int64Array::from_iter_values(ends.iter().map(|&end| tick.unwrap_or(end) - 1));
        columns.extend(
            [starts, ends].map(|t| Arc::new(TimestampNanosecondArray::from(t)) as ArrayRef),
        );
        if self.aggregation.sql.has_early_results {
            columns.push(Arc::new(BooleanArray::from(vec![early.is_none(); len])));
        }
        let batch = Batch {
            times: Some(times),
            ..conform(&self.aggregation.sql.group, &columns, len)?.into()
        };
        if windows.values().is_sorted() {
            return Ok(batch);
        }
        Ok(batch.take(&sort_to_indices(&windows, None, None)?)?)
    }
}

impl Operator for Windows {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let (grid, reached) = (&self.aggregation.grid, self.reached);
        let is_open =
            panes(&batch.rows).iter().map(|&p| p >= reached || !grid.is_expired(p, reached));
        let is_open = BooleanArray::from_iter(is_open);
        for row in (!is_open.values()).set_indices() {
            output.rejected.push(self.reject_late(&batch.rows, row)?);
        }
        let partials = filter_record_batch(&self.aggregation.layout.store(&batch.rows)?, &is_open)?;
        if !self.aggregation.sql.has_early_results {
            return self.settle(partials);
        }
        let is_ahead = BooleanArray::from_iter(panes(&partials).iter().map(|&p| p >= reached));
        self.ahead.add(filter_record_batch(&partials, &is_ahead)?)?;
        self.settle(filter_record_batch(&partials, &not(&is_ahead)?)?)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        let aggregation = self.aggregation.clone();
        let (grid, limit) = (&aggregation.grid, aggregation.grid.reached(watermark));
        if limit == self.reached {
            return Ok(());
        }
        let is_simple = grid.is_simple() && !aggregation.sql.has_early_results;
        output.has_more = !is_simple && self.fire_next(limit, output)?;
        if !output.has_more {
            self.reached = limit;
        }
        self.blocks.expire(self.reached);
        let expired = self.settled.take(|pane| grid.is_expired(pane, self.reached));
        // Where each pane is a window, all that have closed are merged in one go.
        if is_simple { self.emit(expired, None, output) } else { Ok(()) }
    }

    /// Large merges go on between batches, so that rows and barriers wait for one piece at most.
    fn alarm(&self) -> Option<Time> {
        (self.settled.is_merge_due() || self.ahead.is_merge_due()).then_some(0)
    }

    fn wake(&mut self, _: Time, _: &mut Output) -> Result<()> {
        self.settled.merge_piece()?;
        self.ahead.merge_piece()
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        Ok([self.settled.snapshot(), self.ahead.snapshot()].concat())
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        let grid = &self.aggregation.grid;
        self.reached = grid.reached(watermark);
        self.settled.restore(&segments, |pane| grid.is_expired(pane, self.reached))?;
        self.ahead.restore(&segments, |pane| pane < self.reached)
    }
}
