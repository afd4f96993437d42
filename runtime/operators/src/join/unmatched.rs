//! Which kept rows of an outer side have had no partner yet.
//!
//! Stored rows never change, so each such row has a mark in a store of its own until it matches. A
//! mark is the row's key and turn, which must tell it from the other rows of its key.

use std::collections::BTreeMap;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::Schema;
use millrace_dataflow::{BATCH_ROWS, Batch, Inlet, Result, Segment, Time};

use super::Join;
use super::kept::{Kept, Reach};
use super::keys::Keys;
use super::timeline::Entry;
use crate::state::{Filing, Restored, RowId, RowStore};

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

    /// Takes its marks back, once the rows are restored.
    pub fn restore(&mut self, segments: &[RecordBatch], keys: &Keys, kept: &Kept) -> Result<()> {
        let mut marked = Vec::new();
        for Restored { batch, ids } in self.marks.restore(segments)? {
            for (row, (slot, mark)) in keys.find(&batch)?.into_iter().zip(ids).enumerate() {
                let turn @ (time, rank) = batch.turn(row);
                let range = Entry { time, rank, id: RowId::MIN }..=Entry::last_at(turn);
                match slot.and_then(|slot| kept.find(Reach { slot, range }).next()) {
                    Some(entry) => marked.push((entry, mark)),
                    None => self.marks.release(mark),
                }
            }
        }
        self.mark_of = marked.into_iter().collect();
        Ok(())
    }
}
