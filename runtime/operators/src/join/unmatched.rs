//! Which kept rows of an outer side have had no partner yet.
//!
//! Stored rows never change, so each such row has a mark in a store of its own until it matches. A
//! mark is the row's key and rank, which must tell it from the other rows of its key.

use std::collections::{BTreeMap, HashSet};

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::Schema;
use millrace_dataflow::{BATCH_ROWS, Batch, Inlet, Rank, Result, Segment, Time};

use super::Join;
use super::keys::Keys;
use super::timeline::Entry;
use crate::state::{Filing, RowId, RowStore, Slot};

pub(super) struct Unmatched {
    marks: RowStore,
    mark_of: BTreeMap<Entry, RowId>,
}

impl Unmatched {
    pub fn new(join: &Join, side: Inlet) -> Self {
        let key = Schema::new(&join.sides[side].input.fields()[..join.key_columns]);
        let filing = Filing::ByKey(join.key_columns);
        let marks = RowStore::new(format!("unmatched {side}"), key.into(), filing);
        Self { marks, mark_of: BTreeMap::new() }
    }

    /// The time of the earliest row.
    pub fn first_time(&self) -> Option<Time> {
        self.mark_of.first_key_value().map(|(entry, _)| entry.time)
    }

    /// Notes the `chosen` rows of a batch that is kept as `entries`.
    pub fn add(&mut self, batch: &Batch, entries: &[Entry], chosen: &BooleanArray) -> Result<()> {
        let keys = batch.project(&Vec::from_iter(0..self.marks.schema().fields().len()))?;
        let marks = self.marks.append(&keys.filter(chosen)?)?;
        self.mark_of.extend(chosen.values().set_indices().map(|row| entries[row]).zip(marks));
        Ok(())
    }

    pub fn remove(&mut self, entry: &Entry) {
        if let Some(mark) = self.mark_of.remove(entry) {
            self.marks.release(mark);
        }
    }

    /// Gives up the next batch of rows that are earlier than `horizon`.
    pub fn pop_before(&mut self, horizon: Time) -> Vec<RowId> {
        let due = self.mark_of.range(..Entry::first_at(horizon)).take(BATCH_ROWS);
        let due = Vec::from_iter(due.map(|(entry, _)| *entry));
        due.iter().for_each(|entry| self.remove(entry));
        due.iter().map(|entry| entry.id).collect()
    }

    pub fn snapshot(&mut self) -> Result<Vec<Segment>> {
        self.marks.snapshot()
    }

    /// The key and rank of each row that was unmatched in a checkpoint, once the rows are restored.
    pub fn saved(&self, segments: &[RecordBatch], keys: &Keys) -> Result<HashSet<(Slot, Rank)>> {
        let mut saved = HashSet::new();
        for marks in self.marks.saved(segments)? {
            let slots = keys.find(&marks)?.into_iter().enumerate();
            saved.extend(slots.filter_map(|(row, slot)| Some((slot?, marks.turn(row).1))));
        }
        Ok(saved)
    }
}
