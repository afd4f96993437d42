//! Keeps the first row of each key.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::datatypes::{Schema, SchemaRef};
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Result};
use millrace_dataflow::{Segment, Time, nanos};

use crate::Order;
use crate::state::{Agenda, Filing, Keyed, Restored, RowId, RowStore, Sequencer, Slot};

/// The operation `dedupe`.
#[derive(Clone)]
pub struct Dedupe {
    /// The key, and then the columns to pass on.
    pub input: SchemaRef,
    /// How many columns the key has.
    pub key_columns: usize,
    /// How long after a kept row its repeats are dropped, unless that is forever.
    pub within: Option<Duration>,
    /// Which row is first.
    pub order: Order,
}

impl Dedupe {
    /// The columns that it gives.
    pub fn output(&self) -> SchemaRef {
        Arc::new(Schema::new(&self.input.fields()[self.key_columns..]))
    }
}

impl OperatorFactory for Dedupe {
    fn open(&self, _: Channel) -> Result<Box<dyn Operator>> {
        let (key, filing) =
            (&self.input.fields()[..self.key_columns], Filing::ByKey(self.key_columns));
        Ok(Box::new(Deduping {
            settings: self.clone(),
            waiting: Sequencer::new("waiting", self.input.clone(), filing),
            store: RowStore::new("kept", Schema::new(key).into(), filing),
            kept: Keyed::new(key)?,
            expiries: Agenda::default(),
            watermark: Time::MIN,
        }))
    }
}

struct Deduping {
    settings: Dedupe,
    waiting: Sequencer,
    /// The key and time of each kept row.
    store: RowStore,
    kept: Keyed<Option<Kept>>,
    expiries: Agenda,
    watermark: Time,
}

#[derive(Clone, Copy)]
struct Kept {
    id: RowId,
    /// The last instant at which a row is a repeat.
    until: Time,
}

impl Deduping {
    /// Remembers the rows that are no repeats, and gives their indices.
    fn remember(&mut self, batch: &Batch) -> Result<UInt32Array> {
        let key = batch.project(&Vec::from_iter(0..self.settings.key_columns))?;
        let (mut firsts, mut replaced) = (Vec::new(), Vec::new());
        for (row, slot) in self.kept.slots(key.rows.columns(), key.len())?.into_iter().enumerate() {
            let (time, _) = batch.turn(row);
            if self.kept[slot].is_some_and(|kept| time <= kept.until) {
                continue;
            }
            let id = self.store.next_id() + firsts.len() as RowId;
            replaced.extend(self.keep(slot, id, time));
            firsts.push(row as u32);
        }
        let firsts = firsts.into();
        self.store.append(&key.take(&firsts)?)?;
        replaced.into_iter().for_each(|kept| self.store.release(kept.id));
        Ok(firsts)
    }

    /// Makes a stored row that of its key, and gives the one that was.
    fn keep(&mut self, slot: Slot, id: RowId, time: Time) -> Option<Kept> {
        let until = self.settings.within.map(|within| time.saturating_add(nanos(within)));
        if let Some(until) = until {
            self.expiries.push(until, slot);
        }
        self.kept[slot].replace(Kept { id, until: until.unwrap_or(Time::MAX) })
    }

    fn pass_firsts(&mut self, batch: &Batch, output: &mut Output) -> Result<()> {
        let firsts = self.remember(batch)?;
        let passed = Vec::from_iter(self.settings.key_columns..batch.rows.num_columns());
        output.dropped += (batch.len() - firsts.len()) as u64;
        output.batches.push(batch.project(&passed)?.take(&firsts)?);
        Ok(())
    }

    fn forget_before(&mut self, watermark: Time) {
        while let Some((until, slot)) = self.expiries.pop_before(watermark) {
            if let Some(Some(kept)) = self.kept.get_mut(slot).copied()
                && kept.until == until
            {
                self.store.release(kept.id);
                self.kept.remove(slot);
            }
        }
    }
}

impl Operator for Deduping {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        match self.settings.order {
            Order::Arrival => self.pass_firsts(&batch, output),
            order => self.waiting.push(&order.on_time(batch, self.watermark, output)?),
        }
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        if let Some(batch) = self.waiting.pop(watermark)? {
            output.has_more = true;
            self.pass_firsts(&batch, output)?;
        }
        self.forget_before(self.waiting.first().map_or(watermark, |(time, _)| time.min(watermark)));
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        Ok([self.waiting.snapshot()?, self.store.snapshot()?].concat())
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        let restored = self.store.restore(&segments)?;
        self.kept.reserve(self.store.len());
        for Restored { batch, ids } in restored {
            let slots = self.kept.slots(batch.rows.columns(), batch.len())?;
            for (row, (slot, id)) in slots.into_iter().zip(ids).enumerate() {
                self.keep(slot, id, batch.turn(row).0);
            }
        }
        self.waiting.restore(&segments)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{Feeding, config, history, on_time, play, schema, sorted};

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn matches_a_naive_model(history in history(1), within in prop::option::of(0..20_i64)) {
            let (rows, late) = on_time(&history, 0);
            let mut kept = BTreeMap::new();
            let firsts = rows.into_iter().filter(|((time, _), cells)| {
                let is_repeat = kept.get(&cells[0]).is_some_and(|at| within.is_none_or(|w| time - at <= w));
                !is_repeat && { kept.insert(cells[0], *time); true }
            });
            let expected = sorted(firsts.map(|((time, _), cells)| (time, vec![cells[1]])));

            let (input, order) = (schema("k bigint, v bigint"), Order::Time { has_one_source: false });
            let within = within.map(|within| Duration::from_nanos(within as u64));
            let dedupe = Dedupe { input: input.clone(), key_columns: 1, within, order };
            let outcome = play(&dedupe, &[Feeding { schema: input, key_columns: Some(1) }], &history);
            prop_assert_eq!((outcome.sorted_rows(), outcome.rejected), (expected, late));
        }
    }
}
