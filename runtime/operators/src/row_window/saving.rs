//! Each key's cursor and growing tallies as one row. A checkpoint writes those that have changed.
//!
//! The columns are the key, the cursor and the state of each call; the turn is the newest row's.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array, Int64Array, RecordBatch};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, Field, FieldRef, Int64Type, Schema,
};
use millrace_dataflow::{BATCH_ROWS, Batch, Result, Segment};

use super::held::Held;
use super::policy::Cursor;
use super::stacks::States;
use super::summary::Summary;
use crate::operands::conform;
use crate::state::{Filing, Keyed, RowStore, Slot};

const CURSOR_COLUMNS: usize = 5;
const CURSOR: [DataType; CURSOR_COLUMNS] = [
    DataType::Int64,
    DataType::Int64,
    Decimal128Type::DATA_TYPE,
    Decimal128Type::DATA_TYPE,
    DataType::Boolean,
];

pub(super) struct Saved {
    store: RowStore,
    key_columns: usize,
    /// Some may since have been removed.
    changed: Vec<Slot>,
}

fn growing(summaries: &[Summary]) -> impl Iterator<Item = &Summary> {
    summaries.iter().filter(|summary| summary.is_growing())
}

impl Saved {
    pub fn new(key: &[FieldRef], summaries: &[Summary]) -> Self {
        let states = growing(summaries).flat_map(|summary| summary.call.state.iter().cloned());
        let own = CURSOR.into_iter().chain(states).map(|t| Arc::new(Field::new("", t, true)));
        let schema = Schema::new(key.iter().cloned().chain(own).collect::<Vec<_>>());
        let store = RowStore::new("keys", schema.into(), Filing::ByKey(key.len()));
        Self { store, key_columns: key.len(), changed: Vec::new() }
    }

    pub fn note_change(&mut self, slot: Slot, held: &mut Held) {
        self.forget(held);
        if !std::mem::replace(&mut held.has_changed, true) {
            self.changed.push(slot);
        }
    }

    pub fn forget(&mut self, held: &mut Held) {
        if let Some(id) = held.saved.take() {
            self.store.release(id);
        }
    }

    pub fn snapshot(
        &mut self,
        keyed: &mut Keyed<Held>,
        summaries: &[Summary],
    ) -> Result<Vec<Segment>> {
        let mut changed = std::mem::take(&mut self.changed);
        changed.retain(|&slot| {
            keyed.get_mut(slot).is_some_and(|held| std::mem::take(&mut held.has_changed))
        });
        for slots in changed.chunks(BATCH_ROWS) {
            let batch = self.encode(slots, keyed, summaries)?;
            // Giving its state may have used a tally up.
            self.adopt(&batch, slots, keyed, summaries)?;
        }
        self.store.snapshot()
    }

    /// Gives the slots of the keys that it has brought back.
    pub fn restore(
        &mut self,
        segments: &[RecordBatch],
        keyed: &mut Keyed<Held>,
        summaries: &[Summary],
    ) -> Result<Vec<Slot>> {
        let mut restored = Vec::new();
        for batch in self.store.saved(segments)? {
            let slots = keyed.slots(&batch.rows.columns()[..self.key_columns], batch.len())?;
            self.adopt(&batch, &slots, keyed, summaries)?;
            restored.extend(slots);
        }
        Ok(restored)
    }

    fn encode(
        &self,
        slots: &[Slot],
        keyed: &mut Keyed<Held>,
        summaries: &[Summary],
    ) -> Result<Batch> {
        let mut columns = keyed.keys(slots.iter().copied())?;
        let cursors = || slots.iter().map(|&slot| &keyed[slot].cursor);
        columns.extend::<[ArrayRef; CURSOR_COLUMNS]>([
            Arc::new(Int64Array::from_iter_values(cursors().map(|cursor| cursor.seen as i64))),
            Arc::new(Int64Array::from_iter_values(cursors().map(|cursor| cursor.earliest))),
            Arc::new(Decimal128Array::from_iter_values(cursors().map(|c| c.first_measure))),
            Arc::new(Decimal128Array::from_iter_values(cursors().map(|c| c.highest_measure))),
            Arc::new(BooleanArray::from_iter(cursors().map(|cursor| cursor.has_news))),
        ]);
        for summary in growing(summaries) {
            let mut states = States::new(&summary.call);
            for &slot in slots {
                states.push(summary.take_state(&mut keyed[slot])?);
            }
            columns.extend(states.take()?);
        }
        let turns = slots.iter().map(|&slot| (keyed[slot].cursor.latest, keyed[slot].rank));
        Ok(Batch::from(conform(self.store.schema(), &columns, slots.len())?).at_turns(turns))
    }

    /// Makes the keys in `slots` what the rows of `batch` say.
    fn adopt(
        &mut self,
        batch: &Batch,
        slots: &[Slot],
        keyed: &mut Keyed<Held>,
        summaries: &[Summary],
    ) -> Result<()> {
        let (cursor, states) = batch.rows.columns()[self.key_columns..].split_at(CURSOR_COLUMNS);
        let [seen, earliest] = [0, 1].map(|column| cursor[column].as_primitive::<Int64Type>());
        let [first, highest] = [2, 3].map(|column| cursor[column].as_primitive::<Decimal128Type>());
        for ((row, &slot), id) in slots.iter().enumerate().zip(self.store.append(batch)?) {
            let (held, (latest, rank)) = (&mut keyed[slot], batch.turn(row));
            (held.saved, held.rank) = (Some(id), rank);
            held.cursor = Cursor {
                seen: seen.value(row) as u64,
                earliest: earliest.value(row),
                latest,
                first_measure: first.value(row),
                highest_measure: highest.value(row),
                has_news: cursor[4].as_boolean().value(row),
            };
            let mut states = states.iter().map(|column| column.slice(row, 1));
            for summary in growing(summaries) {
                let state: Vec<_> = states.by_ref().take(summary.call.state.len()).collect();
                summary.growing_tally(held)?.merge_batch(&state)?;
            }
        }
        Ok(())
    }
}
