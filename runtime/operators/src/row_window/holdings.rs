//! All keys of one channel, each awake or asleep.
//!
//! A key that is asleep has its cursor and growing tallies in a saved row, which is small and which
//! a checkpoint or a restore takes as it is. It wakes when it is to change. Only so many are awake,
//! since a barrier has to put them all to sleep.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::FieldRef;
use millrace_dataflow::{BATCH_ROWS, Batch, Result, Segment, Time, Turn};

use super::held::Held;
use super::policy::Cursor;
use super::saving::{self, SavedRows, Saving};
use super::summary::Summary;
use crate::state::{Filing, Keyed, Paged, Restored, RowId, RowStore, Slot};

const MAX_AWAKE: usize = 3 * BATCH_ROWS;
/// Fewer are not worth a batch.
const MIN_SAVED: usize = 1024;

pub(super) struct Holdings {
    keyed: Keyed<Key>,
    key_columns: usize,
    store: RowStore,
    /// In the order of their waking. Some may since have been removed.
    awake: VecDeque<Slot>,
    /// By slot, whether it is among those or the restless, so that keys which come and go do not crowd others out.
    is_listed: Paged<bool>,
    /// Tallies that are lists may be long, so a key that has slept since the last checkpoint, which
    /// ended at this id, then stays awake until the next.
    checkpointed: RowId,
    has_lists: bool,
    restless: Vec<Slot>,
}

#[derive(Default)]
struct Key {
    /// Its row, while it is asleep.
    saved: Option<RowId>,
    /// While it is asleep, only if it keeps rows.
    held: Option<Box<Held>>,
    /// The deadline for which it is on the agenda.
    alarm: Option<Time>,
}

impl Holdings {
    pub fn new(key: &[FieldRef], summaries: &[Summary]) -> Result<Self> {
        let schema = saving::schema(key, summaries);
        Ok(Self {
            keyed: Keyed::new(key)?,
            key_columns: key.len(),
            has_lists: schema.fields()[key.len()..].iter().any(|f| f.data_type().is_nested()),
            store: RowStore::new("keys", schema, Filing::ByKey(key.len())),
            awake: VecDeque::new(),
            is_listed: Paged::default(),
            checkpointed: 0,
            restless: Vec::new(),
        })
    }

    /// The slot of each row's key, which may be new or asleep.
    pub fn slots(&mut self, batch: &Batch) -> Result<Vec<Slot>> {
        self.keyed.slots(&batch.rows.columns()[..self.key_columns], batch.len())
    }

    pub fn keys(&self, slots: impl IntoIterator<Item = Slot>) -> Result<Vec<ArrayRef>> {
        self.keyed.keys(slots)
    }

    /// Every key, with the turn of its newest row.
    pub fn turns(&self) -> impl Iterator<Item = (Slot, Turn)> {
        self.keyed.occupied().map(|slot| match self.keyed[slot].saved {
            Some(id) => (slot, self.store.locate(id).2),
            None => (slot, (self[slot].cursor.latest, self[slot].rank)),
        })
    }

    /// The cursor of any key.
    pub fn cursor(&self, slot: Slot) -> Cursor {
        let Key { saved, held, .. } = &self.keyed[slot];
        match saved.map(|id| self.store.locate(id)) {
            Some((rows, row, turn)) => SavedRows::new(rows, self.key_columns).cursor(row, turn),
            None => held.as_ref().map(|held| held.cursor).unwrap_or_default(),
        }
    }

    /// The alarm of a key, unless that has been removed.
    pub fn alarm(&mut self, slot: Slot) -> Option<&mut Option<Time>> {
        self.keyed.get_mut(slot).map(|key| &mut key.alarm)
    }

    pub fn wake(&mut self, slot: Slot, summaries: &[Summary]) -> Result<()> {
        let key = &mut self.keyed[slot];
        let held = key.held.get_or_insert_default();
        if let Some(id) = key.saved {
            let (rows, row, turn) = self.store.locate(id);
            let saved = SavedRows::new(rows, self.key_columns);
            (held.cursor, held.rank) = (saved.cursor(row, turn), turn.1);
            saved.tally(row, held, summaries)?;
            self.store.release(id);
        }
        let has_slept = key.saved.take().is_some_and(|id| id >= self.checkpointed);
        if !std::mem::replace(self.is_listed.reach(slot as usize), true) {
            match self.has_lists && has_slept {
                true => self.restless.push(slot),
                false => self.awake.push_back(slot),
            }
        }
        Ok(())
    }

    /// Removes a key, if it is still there and has counted no row.
    pub fn remove_if_empty(&mut self, slot: Slot) {
        let is_awake = self.keyed.get_mut(slot).is_some_and(|key| key.saved.is_none());
        if is_awake && self.cursor(slot).seen == 0 {
            self.keyed.remove(slot);
        }
    }

    /// Puts those to sleep that have been awake longest, if there are too many.
    pub fn settle(&mut self, summaries: &[Summary]) -> Result<()> {
        let excess = self.awake.len().saturating_sub(MAX_AWAKE);
        if excess < MIN_SAVED {
            return Ok(());
        }
        let slots = Vec::from_iter(self.awake.drain(..excess));
        self.put_to_sleep(&slots, summaries)
    }

    pub fn snapshot(&mut self, summaries: &[Summary]) -> Result<Vec<Segment>> {
        let slots = Vec::from_iter(self.awake.drain(..).chain(self.restless.drain(..)));
        slots.chunks(BATCH_ROWS).try_for_each(|slots| self.put_to_sleep(slots, summaries))?;
        self.checkpointed = self.store.next_id();
        self.store.snapshot()
    }

    /// Brings its keys back asleep, each with the alarm that `schedule` gives it.
    pub fn restore(
        &mut self,
        segments: &[RecordBatch],
        mut schedule: impl FnMut(Slot, &Cursor) -> Option<Time>,
    ) -> Result<()> {
        let restored = self.store.restore(segments)?;
        self.keyed.reserve(self.store.len());
        for Restored { batch, ids } in restored {
            let saved = SavedRows::new(&batch.rows, self.key_columns);
            for (row, (slot, id)) in self.slots(&batch)?.into_iter().zip(ids).enumerate() {
                let alarm = schedule(slot, &saved.cursor(row, batch.turn(row)));
                self.keyed[slot] = Key { saved: Some(id), held: None, alarm };
            }
        }
        Ok(())
    }

    fn put_to_sleep(&mut self, candidates: &[Slot], summaries: &[Summary]) -> Result<()> {
        let (mut saving, mut slots) = (Saving::new(summaries), Vec::new());
        for &slot in candidates {
            self.is_listed[slot as usize] = false;
            if let Some(Key { saved: saved @ None, held: place, .. }) = self.keyed.get_mut(slot)
                && let Some(held) = place
            {
                saving.push(held)?;
                place.take_if(|held| held.kept.is_empty());
                *saved = Some(self.store.next_id() + slots.len() as RowId);
                slots.push(slot);
            }
        }
        if !slots.is_empty() {
            self.store.append(&saving.finish(self.store.schema(), self.keyed.keys(slots)?)?)?;
        }
        Ok(())
    }
}

/// What a key that is awake holds.
impl Index<Slot> for Holdings {
    type Output = Held;

    fn index(&self, slot: Slot) -> &Held {
        self.keyed[slot].held.as_ref().expect("the key is awake")
    }
}

/// Of a key that is asleep, only the kept rows may be touched.
impl IndexMut<Slot> for Holdings {
    fn index_mut(&mut self, slot: Slot) -> &mut Held {
        self.keyed[slot].held.get_or_insert_default()
    }
}
