//! The keys of the rows that a join holds. Both sides know a key by the same slot.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::BooleanBuffer;
use millrace_dataflow::{Batch, Result};

use super::{Join, LEFT};
use crate::state::{Keyed, Slot};

pub(super) struct Keys {
    /// How many rows hold each key.
    holders: Keyed<usize>,
    columns: usize,
}

impl Keys {
    pub fn new(join: &Join) -> Result<Self> {
        let key = &join.sides[LEFT].input.fields()[..join.key_columns];
        Ok(Self { holders: Keyed::new(key)?, columns: join.key_columns })
    }

    /// Makes room for the keys of so many rows, unless it holds keys, which they may share.
    pub fn expect(&mut self, rows: usize) {
        if self.holders.occupied().next().is_none() {
            self.holders.reserve(rows);
        }
    }

    /// Whether each row has a key without nulls, and so can match.
    pub fn are_whole(&self, batch: &Batch) -> BooleanArray {
        let nulls = self.of(batch).iter().filter_map(|column| column.logical_nulls());
        nulls.fold(BooleanBuffer::new_set(batch.len()), |whole, part| &whole & part.inner()).into()
    }

    /// The slot of each row's key, which the row holds until it is released.
    pub fn hold(&mut self, batch: &Batch) -> Result<Vec<Slot>> {
        let slots = self.holders.slots(self.of(batch), batch.len())?;
        slots.iter().for_each(|&slot| self.holders[slot] += 1);
        Ok(slots)
    }

    /// The slot of each row's key, if another row holds it.
    pub fn find(&self, batch: &Batch) -> Result<Vec<Option<Slot>>> {
        self.holders.find(self.of(batch), batch.len())
    }

    pub fn release(&mut self, slot: Slot) {
        self.holders[slot] -= 1;
        if self.holders[slot] == 0 {
            self.holders.remove(slot);
        }
    }

    fn of<'a>(&self, batch: &'a Batch) -> &'a [ArrayRef] {
        &batch.rows.columns()[..self.columns]
    }
}
