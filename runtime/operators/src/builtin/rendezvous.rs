//! Lets the first waiting row of each inlet go on together, once every inlet has one of that key.

use std::collections::{BTreeMap, VecDeque};

use arrow::array::{Array, RecordBatch};
use arrow::compute::interleave;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Result};
use millrace_dataflow::{Segment, Turn, rank_of_element, record_batch};

use super::merge::{Round, Rule, merged};
use super::{Intake, Room, reject_all};
use crate::state::{Filing, Keyed, RowId, RowStore, Slot};

/// The operators `barrier` and `pair`. They run on one channel, so that which rows find no room
/// does not depend on the width.
#[derive(Clone)]
pub struct Rendezvous {
    /// Each starts with the key.
    pub intakes: Vec<Intake>,
    /// How many columns the key has.
    pub key_columns: usize,
    /// What becomes of rows that meet. It has the turn of the last of them.
    pub meeting: Meeting,
    /// The columns of that.
    pub output: SchemaRef,
    /// How many rows may wait.
    pub room: Room,
}

/// What becomes of rows that meet.
#[derive(Clone)]
pub enum Meeting {
    /// One row, of these columns of these inlets.
    Combined(Vec<(Inlet, usize)>),
    /// They follow each other, in the order of the inlets.
    Successive,
}

impl OperatorFactory for Rendezvous {
    fn open(&self, _: Channel) -> Result<Box<dyn Operator>> {
        let side = |(inlet, Intake { schema, .. }): (Inlet, &Intake)| Side {
            store: RowStore::new(format!("waiting {inlet}"), schema.clone(), Filing::ByKey(0)),
            slots: BTreeMap::new(),
            has_ended: false,
            met: Vec::new(),
            evicted: Vec::new(),
            stranded: BTreeMap::new(),
        };
        let rule = Waiting {
            settings: self.clone(),
            sides: self.intakes.iter().enumerate().map(side).collect(),
            queues: Keyed::new(&self.intakes[0].schema.fields()[..self.key_columns])?,
            shortened: Vec::new(),
        };
        Ok(merged(&self.intakes, 0, rule))
    }
}

struct Waiting {
    settings: Rendezvous,
    sides: Vec<Side>,
    /// For each key, the waiting rows of each inlet. At least one inlet has none.
    queues: Keyed<Vec<VecDeque<RowId>>>,
    /// The keys that may have no rows left.
    shortened: Vec<Slot>,
}

struct Side {
    store: RowStore,
    /// The key of each waiting row.
    slots: BTreeMap<RowId, Slot>,
    has_ended: bool,
    /// The rows that have stopped waiting and are yet to be given out: because they have met, for
    /// lack of room, or because that other inlet has ended.
    met: Vec<RowId>,
    evicted: Vec<RowId>,
    stranded: BTreeMap<Inlet, Vec<RowId>>,
}

impl Waiting {
    /// Stores rows, and gives the id and key of each.
    fn store(&mut self, inlet: Inlet, batch: &Batch) -> Result<Vec<(RowId, Slot)>> {
        let key = &batch.rows.columns()[..self.settings.key_columns];
        let slots = self.queues.slots(key, batch.len())?;
        Ok(self.sides[inlet].store.append(batch)?.zip(slots).collect())
    }

    fn enqueue(&mut self, inlet: Inlet, (id, slot): (RowId, Slot)) {
        self.queues[slot].resize_with(self.sides.len(), VecDeque::new);
        self.queues[slot][inlet].push_back(id);
        self.sides[inlet].slots.insert(id, slot);
    }

    fn meet(&mut self, slot: Slot) {
        if self.queues[slot].iter().any(VecDeque::is_empty) {
            return;
        }
        for (side, queue) in self.sides.iter_mut().zip(&mut self.queues[slot]) {
            let id = queue.pop_front().expect("no queue is empty");
            side.slots.remove(&id);
            side.met.push(id);
        }
        self.shortened.push(slot);
    }

    /// Takes out the rows of a key for which an inlet that has ended has no partner left.
    fn strand(&mut self, slot: Slot) {
        let queues = &mut self.queues[slot];
        let ended = (0..queues.len()).filter(|&inlet| self.sides[inlet].has_ended);
        let Some((partners, ended)) = ended.map(|inlet| (queues[inlet].len(), inlet)).min() else {
            return;
        };
        for (side, queue) in self.sides.iter_mut().zip(queues) {
            for id in queue.drain(partners.min(queue.len())..) {
                side.slots.remove(&id);
                side.stranded.entry(ended).or_default().push(id);
            }
        }
        self.shortened.push(slot);
    }

    fn make_room(&mut self, inlet: Inlet) {
        let side = &mut self.sides[inlet];
        for _ in 0..self.settings.room.excess(side.slots.len()) {
            let (id, slot) = side.slots.pop_first().expect("there are too many");
            self.queues[slot][inlet].pop_front();
            side.evicted.push(id);
            self.shortened.push(slot);
        }
    }

    /// Gives out the rows that have stopped waiting, and forgets the keys that have none left.
    fn flush(&mut self, output: &mut Output) -> Result<()> {
        let Rendezvous { intakes, room, .. } = &self.settings;
        let mut met = Vec::new();
        for Side { store, met: partners, evicted, stranded, .. } in &mut self.sides {
            let mut take_out = |ids: &mut Vec<RowId>| {
                ids.iter().for_each(|&id| store.release(id));
                store.gather(ids.drain(..))
            };
            met.push(take_out(partners)?);
            if !evicted.is_empty() {
                reject_all(&take_out(evicted)?, &room.overflow_reason("a partner"), output);
            }
            for (ended, mut ids) in std::mem::take(stranded) {
                let input = &intakes[ended].name;
                let reason = format!("`{input}` has ended without a partner for this row");
                reject_all(&take_out(&mut ids)?, &reason, output);
            }
        }
        output.batches.push(self.settings.unite(&met)?);
        for slot in self.shortened.drain(..) {
            if self.queues.get_mut(slot).is_some_and(|all| all.iter().all(VecDeque::is_empty)) {
                self.queues.remove(slot);
            }
        }
        Ok(())
    }
}

impl Rendezvous {
    /// The output for the rows of each inlet that have met.
    fn unite(&self, met: &[Batch]) -> Result<Batch> {
        let meetings = 0..met[0].len();
        let last_turn = |row| met.iter().map(|rows| rows.turn(row)).max().unwrap_or_default();
        let (columns, turns): (Vec<_>, Vec<Turn>) = match &self.meeting {
            Meeting::Combined(columns) => (
                columns.iter().map(|&(inlet, i)| met[inlet].rows.column(i).clone()).collect(),
                meetings.map(last_turn).collect(),
            ),
            Meeting::Successive => {
                let places = meetings.flat_map(|row| (0..met.len()).map(move |inlet| (inlet, row)));
                let places = Vec::from_iter(places);
                let column = |index| {
                    let parts = met.iter().map(|rows| &**rows.rows.column(index));
                    interleave(&Vec::<&dyn Array>::from_iter(parts), &places)
                };
                let turn = |&(inlet, row): &(Inlet, usize)| {
                    let (time, rank) = last_turn(row);
                    (time, rank_of_element(rank, inlet as u32))
                };
                let own_columns = self.key_columns..met[0].rows.num_columns();
                (
                    own_columns.map(column).collect::<Result<_, _>>()?,
                    places.iter().map(turn).collect(),
                )
            }
        };
        Ok(Batch::from(record_batch(self.output.clone(), columns, turns.len())?).at_turns(turns))
    }
}

impl Rule for Waiting {
    fn take(&mut self, round: &Round, output: &mut Output) -> Result<()> {
        let stored = round.batches.iter().enumerate().map(|(inlet, rows)| self.store(inlet, rows));
        let stored = stored.collect::<Result<Vec<_>>>()?;
        for (inlet, row) in round.rows() {
            let (id, slot) = stored[inlet][row];
            self.enqueue(inlet, (id, slot));
            self.meet(slot);
            self.strand(slot);
            self.make_room(inlet);
        }
        self.flush(output)
    }

    fn end_inlet(&mut self, inlet: Inlet, output: &mut Output) -> Result<()> {
        self.sides[inlet].has_ended = true;
        Vec::from_iter(self.queues.occupied()).into_iter().for_each(|slot| self.strand(slot));
        self.flush(output)
    }

    fn congested_inlets(&self) -> Vec<Inlet> {
        let is_congested =
            |inlet: &Inlet| self.settings.room.is_congested(self.sides[*inlet].slots.len());
        (0..self.sides.len()).filter(is_congested).collect()
    }

    fn snapshot(&mut self) -> Result<Vec<Segment>> {
        let segments = self.sides.iter_mut().map(|side| side.store.snapshot());
        Ok(segments.collect::<Result<Vec<_>>>()?.concat())
    }

    fn restore(&mut self, segments: &[RecordBatch]) -> Result<()> {
        for inlet in 0..self.sides.len() {
            for batch in self.sides[inlet].store.saved(segments)? {
                self.store(inlet, &batch)?.into_iter().for_each(|row| self.enqueue(inlet, row));
            }
        }
        Ok(())
    }
}
