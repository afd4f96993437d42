//! Joins the rows of each time window, once it has ended.
//!
//! A row is stored once, however many windows hold it. It can be found from its first window to its
//! last, and only keys that give something are visited, so a firing costs what it gives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, TimestampNanosecondArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use millrace_dataflow::{BATCH_ROWS, Batch, Channel, Inlet, LAST_RANK, Operator, OperatorFactory};
use millrace_dataflow::{Output, Rank, Result, Segment, Time};
use millrace_sql::{TIMESTAMP, WINDOW_END, WINDOW_START};

use super::kept::{Kept, Reach, entries};
use super::keys::Keys;
use super::pairing::Pairing;
use super::sweep::Sweep;
use super::timeline::Entry;
use super::{Join, LEFT, RIGHT};
use crate::grid::{Grid, Pane};
use crate::state::{Paged, Restored, RowId, Slot};

/// The operation `join` with `window`.
pub struct WindowJoin {
    /// The sides, and which of their rows match.
    pub join: Join,
    /// The windows.
    pub grid: Grid,
}

impl WindowJoin {
    /// The columns that it adds to those of a pair.
    pub fn bounds() -> Schema {
        let bound = |name| Field::new(name, TIMESTAMP, true);
        Schema::new(vec![bound(WINDOW_START), bound(WINDOW_END)])
    }

    /// The columns that it gives.
    pub fn output(&self) -> SchemaRef {
        Arc::new(Schema::new([&self.join.pairs.fields()[..], Self::bounds().fields()].concat()))
    }
}

impl OperatorFactory for WindowJoin {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Joining {
            pairing: Pairing::new(&self.join, channel)?,
            grid: self.grid.clone(),
            schema: self.output(),
            keys: Keys::new(&self.join)?,
            kept: [LEFT, RIGHT].map(|side| Kept::new(&self.join, side, true)),
            entering: BTreeMap::new(),
            fruitful: BTreeSet::new(),
            firing: None,
            watermark: Time::MIN,
        }))
    }
}

struct Joining {
    pairing: Pairing,
    grid: Grid,
    schema: SchemaRef,
    keys: Keys,
    /// The rank of a stored row is the boundary up to which windows were closed when it came.
    kept: [Kept; 2],
    /// The windows that are known to have rows, with those of which each is the first.
    entering: BTreeMap<Pane, Paged<(Inlet, Slot, Entry)>>,
    /// At least the keys that would give something now.
    fruitful: BTreeSet<Slot>,
    firing: Option<Firing>,
    watermark: Time,
}

/// What a window has yet to give.
struct Firing {
    window: Pane,
    sweep: Option<Sweep>,
    lefts: std::vec::IntoIter<(RowId, Slot)>,
    unmatched_rights: BTreeSet<RowId>,
}

impl Joining {
    fn is_outer(&self, side: Inlet) -> bool {
        self.pairing.join.sides[side].is_outer
    }

    fn is_fruitful(&self, slot: Slot) -> bool {
        let [left, right] = [LEFT, RIGHT].map(|side| self.kept[side].count(slot) > 0);
        left && (right || self.is_outer(LEFT)) || right && self.is_outer(RIGHT)
    }

    /// The first window of a row that ends after the boundary `closed`.
    fn first_window(&self, pane: Pane, closed: Pane) -> Option<Pane> {
        self.grid.next_window(closed, |from| (pane >= from).then_some(pane))
    }

    fn panes_of(&self, batch: &Batch) -> Vec<Pane> {
        self.grid.panes_of(batch.times.as_ref().expect("a window asks for times").values())
    }

    /// Stores rows that each have a window to come.
    fn keep(&mut self, side: Inlet, batch: &Batch) -> Result<()> {
        let (slots, entries) = (self.keys.hold(batch)?, self.kept[side].append(batch)?);
        self.await_windows(side, batch, slots, entries);
        Ok(())
    }

    fn await_windows(&mut self, side: Inlet, batch: &Batch, slots: Vec<Slot>, entries: Vec<Entry>) {
        let reached = self.grid.reached(self.watermark);
        for ((pane, slot), entry) in self.panes_of(batch).into_iter().zip(slots).zip(entries) {
            let window = self.first_window(pane, reached.max(entry.rank as Pane));
            let window = window.expect("a row is kept only until its last window");
            self.entering.entry(window).or_default().push((side, slot, entry));
        }
    }

    /// Starts on the next window that the watermark has closed.
    fn start_firing(&mut self) -> Option<Firing> {
        let reached = self.grid.reached(self.watermark);
        let next = self.entering.first_entry()?;
        let is_closed = self.grid.panes(*next.key()).end <= reached;
        let (window, rows) = is_closed.then(|| next.remove_entry())?;
        for &(side, slot, entry) in rows.iter() {
            self.kept[side].enter(slot, entry);
            if self.kept[side].count(slot) == 1 && self.is_fruitful(slot) {
                self.fruitful.insert(slot);
            }
        }
        self.fruitful = self.fruitful.iter().copied().filter(|&s| self.is_fruitful(s)).collect();
        let rows_of = |side: Inlet| {
            let (kept, slots) = (&self.kept[side], self.fruitful.iter());
            slots.flat_map(move |&slot| kept.find(Reach::all(slot)).map(move |row| (row.id, slot)))
        };
        let mut lefts = Vec::from_iter(rows_of(LEFT));
        lefts.sort_unstable();
        let rights = self.is_outer(RIGHT).then(|| rows_of(RIGHT).map(|(id, _)| id).collect());
        let unmatched_rights = rights.unwrap_or_default();
        Some(Firing { window, sweep: None, lefts: lefts.into_iter(), unmatched_rights })
    }

    fn next_sweep(&self, firing: &mut Firing) -> Result<Option<Sweep>> {
        let (ids, slots): (Vec<_>, Vec<_>) = firing.lefts.by_ref().take(BATCH_ROWS).unzip();
        if ids.is_empty() {
            return Ok(None);
        }
        let rows = Batch::from(self.kept[LEFT].store.gather(ids)?.rows);
        let can_match = self.keys.are_whole(&rows);
        let reaches = slots.into_iter().zip(can_match.values());
        let reaches = reaches.map(|(slot, can_match)| can_match.then(|| Reach::all(slot)));
        Ok(Some(Sweep::new(LEFT, rows, reaches.collect(), self.is_outer(LEFT))))
    }

    /// The next pairs of a window, and after them its unmatched right rows.
    fn next_rows(&self, firing: &mut Firing, output: &mut Output) -> Result<Option<Batch>> {
        if firing.sweep.as_ref().is_none_or(Sweep::is_done) {
            firing.sweep = self.next_sweep(firing)?;
        }
        if let Some(sweep) = &mut firing.sweep {
            let (pairs, batch) = sweep.step(&self.pairing, &self.kept[RIGHT], output)?;
            for partner in pairs.iter().filter_map(|pair| pair.partner) {
                firing.unmatched_rights.remove(&partner.id);
            }
            return Ok(Some(batch));
        }
        if firing.unmatched_rights.is_empty() {
            return Ok(None);
        }
        let ids = std::iter::from_fn(|| firing.unmatched_rights.pop_first()).take(BATCH_ROWS);
        self.pairing.alone(RIGHT, &self.kept[RIGHT].store.gather(ids)?).map(Some)
    }

    fn as_results_of(&self, window: Pane, pairs: &RecordBatch) -> Result<Batch> {
        let (bounds, len) = (self.grid.bounds(window), pairs.num_rows());
        let bound = |time| Arc::new(TimestampNanosecondArray::from_value(time, len)) as ArrayRef;
        let columns = [pairs.columns(), &[bound(bounds.start), bound(bounds.end)]].concat();
        let rows = RecordBatch::try_new(self.schema.clone(), columns)?;
        Ok(Batch { times: Some(Int64Array::from_value(bounds.end - 1, len)), ..rows.into() })
    }

    /// Drops the rows of which `window` was the last.
    fn slide_past(&mut self, window: Pane) {
        let next = self.grid.next_window(self.grid.panes(window).end, Some);
        let horizon = next.map_or(Time::MAX, |next| self.grid.bounds(next).start);
        self.kept.iter_mut().for_each(|kept| kept.drop_before(horizon, &mut self.keys));
        if let Some(next) = next.filter(|_| !self.kept.iter().all(Kept::is_empty)) {
            self.entering.entry(next).or_default();
        }
    }
}

impl Operator for Joining {
    fn process(&mut self, side: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        let order = self.pairing.join.sides[side].order;
        let watermark = order.late_before(&batch, self.watermark).max(self.watermark);
        let batch = self.grid.without_late_rows(batch, watermark, output)?;
        let (closed, can_match) = (self.grid.reached(watermark), self.keys.are_whole(&batch));
        let is_needed = |(row, pane)| {
            (can_match.value(row) || self.is_outer(side))
                && self.first_window(pane, closed).is_some()
        };
        let is_needed = self.panes_of(&batch).into_iter().enumerate().map(is_needed);
        let mut needed = batch.filter(&BooleanArray::from_iter(is_needed))?;
        needed.ranks = Some(vec![Rank::from(closed); needed.len()].into());
        self.keep(side, &needed)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        let Some(mut firing) = self.firing.take().or_else(|| self.start_firing()) else {
            return Ok(());
        };
        output.has_more = true;
        if let Some(pairs) = self.next_rows(&mut firing, output)? {
            output.batches.push(self.as_results_of(firing.window, &pairs.rows)?);
            self.firing = Some(firing);
        } else {
            output.markers.push((self.grid.bounds(firing.window).end - 1, LAST_RANK));
            self.slide_past(firing.window);
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        Ok([self.kept[LEFT].store.snapshot()?, self.kept[RIGHT].store.snapshot()?].concat())
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        for side in [LEFT, RIGHT] {
            for Restored { batch, ids } in self.kept[side].take_back(&segments, &mut self.keys)? {
                let slots = self.keys.hold(&batch)?;
                self.await_windows(side, &batch, slots, entries(&batch, ids));
            }
        }
        Ok(())
    }
}
