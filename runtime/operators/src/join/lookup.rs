//! Joins each left row, as it comes, with the last rows that the right side has given so far.

use arrow::array::{Array, AsArray, RecordBatch};
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rank, Result};
use millrace_dataflow::{Rejection, Segment, Time};

use super::kept::entries;
use super::recent::{Recency, Recent};
use super::timeline::Entry;
use super::{Join, LEFT};
use crate::state::Restored;

const KEYLESS_DELETE: &str = "this row should delete a key of the table, but its side of `match` \
    is null; match on a column that deletes have too, such as `key` or `key.FIELD` in the source's \
    `metadata`";

/// The operation `join` with `table`, or with `last` for rows that are taken as they come.
pub struct LookupJoin {
    /// The sides, and which of their rows match.
    pub join: Join,
    /// Which right rows a left row meets.
    pub recency: Recency,
    /// Which right rows delete their key.
    pub deletes: Deletes,
    /// Whether right rows may have passed each other, so that only their turns tell which is last.
    /// A delete is then kept too, lest an older row bring its key back.
    pub goes_by_turns: bool,
}

/// Boolean columns of a table's input.
#[derive(Clone, Copy, Default)]
pub struct Deletes {
    /// Marks tombstones.
    pub tombstone: Option<usize>,
    /// Holds the verdict of `deleteWhen`.
    pub condition: Option<usize>,
}

impl Deletes {
    fn holds(column: Option<usize>, batch: &RecordBatch, row: usize) -> bool {
        let column = column.map(|column| batch.column(column).as_boolean());
        column.is_some_and(|column| column.is_valid(row) && column.value(row))
    }

    fn is_delete(self, batch: &RecordBatch, row: usize) -> bool {
        Self::holds(self.tombstone, batch, row) || Self::holds(self.condition, batch, row)
    }

    /// Where a condition finds the deletes, a tombstone only repeats one, and may lack its key.
    fn needs_key(self, batch: &RecordBatch, row: usize) -> bool {
        Self::holds(self.condition.or(self.tombstone), batch, row)
    }
}

impl OperatorFactory for LookupJoin {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        let rows_age = matches!(self.recency, Recency::Span(_));
        let recent = Recent::new(&self.join, self.recency, rows_age, channel)?;
        Ok(Box::new(Joining { recent, deletes: self.deletes, goes_by_turns: self.goes_by_turns }))
    }
}

struct Joining {
    recent: Recent,
    deletes: Deletes,
    goes_by_turns: bool,
}

impl Joining {
    /// Whether rows stand in the order of their coming, and so are kept without turns.
    fn goes_by_coming(&self) -> bool {
        matches!(self.recent.recency, Recency::Rows(_)) && !self.goes_by_turns
    }

    fn keep(&mut self, mut rights: Batch) -> Result<()> {
        if self.goes_by_coming() {
            (rights.times, rights.ranks) = (None, None);
        }
        let entries = self.recent.kept.append(&rights)?;
        self.enter(&rights, entries)
    }

    fn enter(&mut self, rights: &Batch, entries: Vec<Entry>) -> Result<()> {
        let Recent { recency, keys, kept, .. } = &mut self.recent;
        for (row, (slot, entry)) in keys.hold(rights)?.into_iter().zip(entries).enumerate() {
            kept.enter(slot, entry);
            if let Recency::Rows(count) = *recency {
                let is_gone = !self.goes_by_turns && self.deletes.is_delete(&rights.rows, row);
                kept.keep_last(if is_gone { 0 } else { count }, slot, keys);
            }
        }
        Ok(())
    }
}

impl Operator for Joining {
    fn process(&mut self, side: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        if side == LEFT {
            let keeps_deletes =
                self.goes_by_turns && self.deletes.tombstone.or(self.deletes.condition).is_some();
            let is_delete = |rows: &RecordBatch, row| self.deletes.is_delete(rows, row);
            self.recent.look_up(
                batch,
                |_| (Time::MAX, Rank::MAX),
                keeps_deletes.then_some(&is_delete),
            )?;
            return self.recent.give_pairs(output).map(drop);
        }
        let has_key = self.recent.keys.are_whole(&batch);
        for row in (!has_key.values()).set_indices() {
            match self.deletes.needs_key(&batch.rows, row) {
                true => output.rejected.push(Rejection::of_row(&batch, row, KEYLESS_DELETE)),
                false => output.dropped += 1,
            }
        }
        self.keep(batch.filter(&has_key)?)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        if !self.recent.give_pairs(output)? {
            self.recent.drop_expired(watermark);
        }
        Ok(())
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        self.recent.kept.store.snapshot()
    }

    fn restore(&mut self, _: Time, segments: Vec<RecordBatch>) -> Result<()> {
        let restored = self.recent.kept.take_back(&segments, &mut self.recent.keys)?;
        // At another width, rows may have gone by their turns.
        let has_turns = |batch: &Batch| (0..batch.len()).any(|row| batch.turn(row) != (0, 0));
        let loses_turns =
            self.goes_by_coming() && restored.iter().any(|rows| has_turns(&rows.batch));
        for Restored { batch, ids } in restored {
            if loses_turns {
                ids.for_each(|id| self.recent.kept.store.release(id));
                self.keep(batch)?;
            } else {
                self.enter(&batch, entries(&batch, ids))?;
            }
        }
        Ok(())
    }
}
