//! The rows that one side of a join keeps, found by key and time.

use std::ops::{Range, RangeInclusive};

use arrow::array::RecordBatch;
use millrace_dataflow::{Batch, Inlet, Rank, Result, Time};

use super::Join;
use super::keys::Keys;
use super::timeline::{Entry, Timeline};
use crate::state::{Agenda, Filing, Paged, Restored, RowId, RowStore, Slot};

/// Some of the rows of one key.
#[derive(Clone)]
pub(super) struct Reach {
    pub slot: Slot,
    pub range: RangeInclusive<Entry>,
}

impl Reach {
    pub fn all(slot: Slot) -> Self {
        Self { slot, range: Entry::FIRST..=Entry::LAST }
    }
}

pub(super) struct Kept {
    pub store: RowStore,
    /// By slot.
    timelines: Paged<Timeline>,
    /// The time and key of each row, unless time drops none.
    ages: Option<Agenda>,
    len: usize,
}

impl Kept {
    pub fn new(join: &Join, side: Inlet, rows_age: bool) -> Self {
        let (schema, filing) = (join.sides[side].input.clone(), Filing::ByKey(join.key_columns));
        let store = RowStore::new(format!("side {side}"), schema, filing);
        Self { store, timelines: Paged::default(), ages: rows_age.then(Agenda::default), len: 0 }
    }

    /// Whether no row can be found.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many rows of a key can be found.
    pub fn count(&self, slot: Slot) -> usize {
        self.timelines.get(slot as usize).map_or(0, Timeline::len)
    }

    /// Stores rows, which cannot be found until they are entered.
    pub fn append(&mut self, batch: &Batch) -> Result<Vec<Entry>> {
        Ok(entries(batch, self.store.append(batch)?))
    }

    /// Stores the rows of a checkpoint again, and makes room for their keys.
    pub fn take_back(
        &mut self,
        segments: &[RecordBatch],
        keys: &mut Keys,
    ) -> Result<Vec<Restored>> {
        let restored = self.store.restore(segments)?;
        keys.expect(self.store.len());
        Ok(restored)
    }

    /// Takes back and enters the rows of a checkpoint, and gives the highest of their ranks.
    pub fn restore(&mut self, segments: &[RecordBatch], keys: &mut Keys) -> Result<Option<Rank>> {
        let mut highest = None;
        for Restored { batch, ids } in self.take_back(segments, keys)? {
            for (slot, entry) in keys.hold(&batch)?.into_iter().zip(entries(&batch, ids)) {
                highest = highest.max(Some(entry.rank));
                self.enter(slot, entry);
            }
        }
        Ok(highest)
    }

    pub fn enter(&mut self, slot: Slot, entry: Entry) {
        self.timelines.reach(slot as usize).insert(entry);
        self.ages.iter_mut().for_each(|ages| ages.push(entry.time, slot));
        self.len += 1;
    }

    /// Stores and enters rows that hold the keys in `slots`.
    pub fn insert(&mut self, batch: &Batch, slots: &[Slot]) -> Result<Vec<Entry>> {
        let entries = self.append(batch)?;
        slots.iter().zip(&entries).for_each(|(&slot, &entry)| self.enter(slot, entry));
        Ok(entries)
    }

    pub fn find(&self, reach: Reach) -> impl DoubleEndedIterator<Item = Entry> {
        let timeline = self.timelines.get(reach.slot as usize);
        timeline.map(|timeline| timeline.range(reach.range)).into_iter().flatten()
    }

    /// Gives the key of each row once, when `horizon` has passed the row.
    pub fn next_aged(&mut self, horizon: Time) -> Option<Slot> {
        self.ages.as_mut()?.pop_before(horizon).map(|(_, slot)| slot)
    }

    pub fn drop_first(&mut self, slot: Slot, keys: &mut Keys) {
        let entry = self.timelines[slot as usize].pop_first().expect("the key has a row");
        self.store.release(entry.id);
        self.len -= 1;
        keys.release(slot);
    }

    /// Drops all but the last `count` rows of a key.
    pub fn keep_last(&mut self, count: usize, slot: Slot, keys: &mut Keys) {
        (count..self.count(slot)).for_each(|_| self.drop_first(slot, keys));
    }

    /// Drops the rows that have aged by `horizon`. At the end of time, that is all of them.
    pub fn drop_before(&mut self, horizon: Time, keys: &mut Keys) {
        if horizon == Time::MAX {
            (0..self.timelines.len()).for_each(|slot| self.keep_last(0, slot as Slot, keys));
            self.timelines = Paged::default();
            self.ages.iter_mut().for_each(|ages| *ages = Agenda::default());
        }
        while let Some(slot) = self.next_aged(horizon) {
            self.drop_first(slot, keys);
        }
    }
}

/// The entries of rows that are stored under `ids`.
pub(super) fn entries(batch: &Batch, ids: Range<RowId>) -> Vec<Entry> {
    let entry = |(row, id)| {
        let (time, rank) = batch.turn(row);
        Entry { time, rank, id }
    };
    ids.enumerate().map(entry).collect()
}
