//! The windows of all keys of one channel.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::{AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::Decimal128Type;
use millrace_dataflow::{BATCH_ROWS, Batch, Output, Result, Segment, Time, Turn};

use super::held::Kept;
use super::holdings::Holdings;
use super::policy::Action;
use super::results::{Firing, Results};
use super::summary::Summary;
use super::{Extent, Product, RowWindow, RowWindows};
use crate::state::{Agenda, Filing, Restored, RowId, RowStore, Slot, group_by_slot};

pub(super) struct Keys {
    window: RowWindow,
    measure: Option<usize>,
    keyed: Holdings,
    /// The rows that results need one by one, and how far back they do.
    store: RowStore,
    reach: Vec<Extent>,
    results: Results,
    /// A key's deadline may since have moved later, but never earlier.
    agenda: Agenda,
    /// The keys that may have nothing left. They go once their results are out.
    cleared: Vec<Slot>,
}

impl Keys {
    pub fn new(settings: &RowWindows) -> Result<Self> {
        let (schema, key_columns) = (settings.operands.output(), settings.key_columns);
        let (reach, stored_columns) = match &settings.product {
            Product::Sorted(_) => (vec![settings.window.extent()], schema.fields().len()),
            Product::Values { calls, passed, .. } => (
                calls.iter().map(|(_, extent)| *extent).filter(|&e| e != Extent::All).collect(),
                passed.as_ref().map_or(schema.fields().len(), |passed| passed.start),
            ),
        };
        let stored = schema.project(&Vec::from_iter(0..stored_columns))?;
        let (key, results) = (&schema.fields()[..key_columns], Results::new(settings));
        Ok(Self {
            window: settings.window,
            measure: settings.measure,
            keyed: Holdings::new(key, &results.summaries)?,
            store: RowStore::new("rows", stored.into(), Filing::ByKey(key_columns)),
            reach,
            results,
            agenda: Agenda::default(),
            cleared: Vec::new(),
        })
    }

    /// Takes rows in the order in which they stand.
    pub fn take(&mut self, batch: &Batch, output: &mut Output) -> Result<()> {
        let (order, stretches) = group_by_slot(&self.keyed.slots(batch)?);
        let first_id = self.keep(batch)?;
        // With each key's rows side by side, a tally can take many at once.
        let grouped = match self.results.summaries.iter().any(Summary::is_growing) {
            true => take_record_batch(&batch.rows, &UInt32Array::from(order.clone()))?,
            false => batch.rows.clone(),
        };
        let measure_of = self.measures(batch);
        for (slot, stretch) in stretches {
            self.wake(slot)?;
            let mut untallied = stretch.start..stretch.start;
            for &row in &order[stretch] {
                let ((time, rank), measure) = (batch.turn(row as usize), measure_of(row as usize));
                let cause = Some(row);
                while let Some((action, at)) = self.due_before(slot, time, measure) {
                    self.tally(slot, &grouped, &mut untallied)?;
                    self.act(
                        action,
                        Firing { slot, turn: (at, self.keyed[slot].rank), cause },
                        output,
                    )?;
                }
                let held = &mut self.keyed[slot];
                held.cursor.count(time, measure);
                held.rank = rank;
                untallied.end += 1;
                if let Some(first_id) = first_id {
                    let (time, measure) = (held.cursor.latest, held.cursor.highest_measure);
                    held.kept.push_back(Kept { id: first_id + RowId::from(row), time, measure });
                }
                let action = self.window.after_row(&held.cursor);
                if action.fires {
                    self.tally(slot, &grouped, &mut untallied)?;
                }
                self.act(action, Firing { slot, turn: (time, rank), cause }, output)?;
            }
            self.tally(slot, &grouped, &mut untallied)?;
            self.schedule(slot);
        }
        self.give(Some(batch), output)
    }

    /// Meets the deadlines before `limit`, and says whether there may be more.
    pub fn pass_time(&mut self, limit: Time, output: &mut Output) -> Result<bool> {
        let mut met = 0;
        while met < BATCH_ROWS
            && let Some((alarm, slot)) = self.agenda.pop_before(limit)
        {
            if self.keyed.alarm(slot).and_then(|set| set.take_if(|set| *set == alarm)).is_none() {
                continue;
            }
            if let Some((_, action)) =
                self.window.deadline(&self.keyed.cursor(slot)).filter(|(at, _)| *at == alarm)
            {
                self.wake(slot)?;
                let turn = (alarm - self.window.hold_back(), self.keyed[slot].rank);
                self.act(action, Firing { slot, turn, cause: None }, output)?;
                met += 1;
            }
            self.schedule(slot);
        }
        self.give(None, output)?;
        Ok(met == BATCH_ROWS)
    }

    /// Ends every key's window, at the turn that `turn_of` gives for that of its newest row.
    pub fn end_all(&mut self, turn_of: impl Fn(Turn) -> Turn, output: &mut Output) -> Result<()> {
        let mut ending =
            Vec::from_iter(self.keyed.turns().map(|(slot, turn)| (turn_of(turn), slot)));
        ending.sort_unstable();
        for chunk in ending.chunks(BATCH_ROWS) {
            for &(turn, slot) in chunk {
                self.wake(slot)?;
                self.act(self.window.at_end(), Firing { slot, turn, cause: None }, output)?;
            }
            self.give(None, output)?;
        }
        Ok(())
    }

    /// Which of these rows from behind the watermark still have an open window.
    pub fn admits(&mut self, stragglers: &Batch, watermark: Time) -> Result<BooleanArray> {
        let (slots, mut cursors) = (self.keyed.slots(stragglers)?, HashMap::new());
        let admits = slots.iter().enumerate().map(|(row, &slot)| {
            let (cursor, (time, _)) =
                (cursors.entry(slot).or_insert(self.keyed.cursor(slot)), stragglers.turn(row));
            let is_admitted = self.window.admits_straggler(cursor, time, watermark);
            if is_admitted {
                cursor.count(time, 0);
            }
            is_admitted
        });
        let admits = BooleanArray::from_iter(admits);
        self.cleared.extend(slots);
        self.remove_cleared();
        Ok(admits)
    }

    pub fn snapshot(&mut self) -> Result<Vec<Segment>> {
        Ok([self.store.snapshot()?, self.keyed.snapshot(&self.results.summaries)?].concat())
    }

    pub fn restore(&mut self, segments: &[RecordBatch]) -> Result<()> {
        self.keyed.restore(segments, |slot, cursor| {
            let (deadline, _) = self.window.deadline(cursor)?;
            self.agenda.push(deadline, slot);
            Some(deadline)
        })?;
        for Restored { batch, ids } in self.store.restore(segments)? {
            let (slots, measure_of) = (self.keyed.slots(&batch)?, self.measures(&batch));
            for (row, (slot, id)) in slots.into_iter().zip(ids).enumerate() {
                let kept = &mut self.keyed[slot].kept;
                let (time, measure) =
                    kept.back().map_or((Time::MIN, i128::MIN), |k| (k.time, k.measure));
                kept.push_back(Kept {
                    id,
                    time: time.max(batch.turn(row).0),
                    measure: measure.max(measure_of(row)),
                });
            }
        }
        Ok(())
    }

    fn wake(&mut self, slot: Slot) -> Result<()> {
        self.keyed.wake(slot, &self.results.summaries)
    }

    fn measures<'a>(&self, batch: &'a Batch) -> impl Fn(usize) -> i128 + use<'a> {
        let measures =
            self.measure.map(|column| batch.rows.column(column).as_primitive::<Decimal128Type>());
        move |row| measures.map_or(0, |measures| measures.value(row))
    }

    /// Stores the rows if any result needs them, and gives the id of the first.
    fn keep(&mut self, batch: &Batch) -> Result<Option<RowId>> {
        if self.reach.is_empty() {
            return Ok(None);
        }
        let stored = batch.project(&Vec::from_iter(0..self.store.schema().fields().len()))?;
        Ok(Some(self.store.append(&stored)?.start))
    }

    /// What must happen to a key before a row of this time and measure enters, and at what time.
    fn due_before(&self, slot: Slot, time: Time, measure: i128) -> Option<(Action, Time)> {
        let cursor = &self.keyed[slot].cursor;
        match self.window.deadline(cursor) {
            Some((deadline, action)) if deadline < time => {
                Some((action, deadline - self.window.hold_back()))
            }
            _ => self.window.ends_before(cursor, measure).then(|| (self.window.at_end(), time)),
        }
    }

    fn tally(&mut self, slot: Slot, grouped: &RecordBatch, rows: &mut Range<usize>) -> Result<()> {
        let (held, rows) = (&mut self.keyed[slot], std::mem::replace(rows, rows.end..rows.end));
        self.results
            .summaries
            .iter()
            .try_for_each(|summary| summary.add(held, grouped, rows.clone()))
    }

    fn act(&mut self, action: Action, firing: Firing, output: &mut Output) -> Result<()> {
        let (slot, held) = (firing.slot, &mut self.keyed[firing.slot]);
        if action.fires {
            self.results.note(firing, held, &self.store, output)?;
            held.cursor.has_news = false;
        }
        let needless = self.reach.iter().map(|&extent| held.start_of(extent)).min().unwrap_or(0);
        // A sliding tally takes rows out when it fires, and starts anew if they are gone by then.
        let evicted = match action {
            Action { clears: true, .. } => held.kept.len(),
            _ if action.fires || 2 * needless > held.kept.len() => needless,
            _ => 0,
        };
        held.kept.drain(..evicted).for_each(|row| self.store.release(row.id));
        if action.clears {
            held.cursor = Default::default();
            held.tallies.clear();
            self.cleared.push(slot);
        }
        Ok(())
    }

    fn schedule(&mut self, slot: Slot) {
        if let Some((deadline, _)) = self.window.deadline(&self.keyed.cursor(slot))
            && let Some(alarm) = self.keyed.alarm(slot)
            && alarm.is_none_or(|alarm| deadline < alarm)
        {
            *alarm = Some(deadline);
            self.agenda.push(deadline, slot);
        }
    }

    fn give(&mut self, causes: Option<&Batch>, output: &mut Output) -> Result<()> {
        self.results.give(causes, &self.keyed, &self.store, output)?;
        self.remove_cleared();
        self.keyed.settle(&self.results.summaries)
    }

    fn remove_cleared(&mut self) {
        self.cleared.drain(..).for_each(|slot| self.keyed.remove_if_empty(slot));
    }
}
