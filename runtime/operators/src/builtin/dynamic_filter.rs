//! Keeps the rows whose key a control input has permitted.

use arrow::array::{Array, AsArray, RecordBatch, UInt32Array};
use arrow::datatypes::Schema;
use millrace_dataflow::{Batch, Channel, Operator, OperatorFactory, Output, Result, Segment};

use super::merge::{Round, Rule, merged};
use super::{CONTROL, Intake, ROWS};
use crate::state::{Filing, Keyed, Restored, RowId, RowStore, Slot};

/// The operator `dynamicFilter`.
pub struct DynamicFilter {
    /// The rows, and then the control input. Both start with the key. After it, a control row says
    /// whether it withdraws that key.
    pub intakes: [Intake; 2],
    /// How many columns the key has.
    pub key_columns: usize,
}

impl OperatorFactory for DynamicFilter {
    fn open(&self, _: Channel) -> Result<Box<dyn Operator>> {
        let key = &self.intakes[ROWS].schema.fields()[..self.key_columns];
        let rule = Filtering {
            key_columns: Vec::from_iter(0..key.len()),
            keys: Keyed::new(key)?,
            store: RowStore::new("permitted", Schema::new(key).into(), Filing::ByKey(key.len())),
        };
        Ok(merged(&self.intakes, key.len(), rule))
    }
}

struct Filtering {
    key_columns: Vec<usize>,
    /// Between rounds, only the permitted ones.
    keys: Keyed<Key>,
    store: RowStore,
}

#[derive(Default)]
struct Key {
    is_permitted: bool,
    stored: Option<RowId>,
}

impl Filtering {
    /// Brings the store up to date with the given keys, which have these slots.
    fn store_changes(&mut self, keys: &Batch, slots: &[Slot]) -> Result<()> {
        let mut added = Vec::new();
        for (row, &slot) in (0..).zip(slots) {
            match self.keys.get_mut(slot) {
                Some(Key { is_permitted: true, stored: stored @ None }) => {
                    *stored = Some(self.store.next_id() + added.len() as RowId);
                    added.push(row);
                }
                Some(Key { is_permitted: false, .. }) => {
                    self.keys.remove(slot).stored.into_iter().for_each(|id| self.store.release(id));
                }
                Some(_) | None => {}
            }
        }
        self.store.append(&keys.take(&UInt32Array::from(added))?).map(drop)
    }
}

impl Rule for Filtering {
    fn take(&mut self, round: &Round, output: &mut Output) -> Result<()> {
        let (rows, controls) = (&round.batches[ROWS], &round.batches[CONTROL]);
        let (key_len, named) = (self.key_columns.len(), controls.project(&self.key_columns)?);
        let withdraws = controls.rows.column(key_len).as_boolean();
        let named_slots = self.keys.slots(named.rows.columns(), named.len())?;
        let row_slots = self.keys.find(&rows.rows.columns()[..key_len], rows.len())?;

        let mut keep = Vec::with_capacity(rows.len());
        for (inlet, row) in round.rows() {
            if inlet == ROWS {
                keep.push(row_slots[row].is_some_and(|slot| self.keys[slot].is_permitted));
            } else {
                let is_withdrawn = withdraws.is_valid(row) && withdraws.value(row);
                self.keys[named_slots[row]].is_permitted = !is_withdrawn;
            }
        }
        let own_columns = Vec::from_iter(key_len..rows.rows.num_columns());
        let kept = rows.project(&own_columns)?.filter(&keep.into())?;
        output.dropped += (rows.len() - kept.len()) as u64;
        output.batches.push(kept);
        self.store_changes(&named, &named_slots)
    }

    fn snapshot(&mut self) -> Result<Vec<Segment>> {
        self.store.snapshot()
    }

    fn restore(&mut self, segments: &[RecordBatch]) -> Result<()> {
        let restored = self.store.restore(segments)?;
        self.keys.reserve(self.store.len());
        for Restored { batch, ids } in restored {
            for (slot, id) in
                self.keys.slots(batch.rows.columns(), batch.len())?.into_iter().zip(ids)
            {
                self.keys[slot] = Key { is_permitted: true, stored: Some(id) };
            }
        }
        Ok(())
    }
}
