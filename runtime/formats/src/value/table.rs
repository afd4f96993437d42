//! Records to rows, by the names of their fields.

use arrow::array::{RecordBatch, RecordBatchOptions};

use super::to_arrow::array;
use super::{Members, Misfit, Slot, Value};
use crate::decode::within_limit;
use crate::{Decoded, Decoding, Failure, FormatError, Records};

/// Collects one batch. A column that a record lacks is null.
pub(crate) struct Table<'a> {
    decoding: &'a Decoding,
    slots: Vec<Slot>,
    columns: Vec<Vec<Value<'a>>>,
    rows: usize,
    failures: Vec<Failure>,
}

impl<'a> Table<'a> {
    pub fn new(decoding: &'a Decoding) -> Self {
        let slots = decoding.slots();
        let columns = vec![Vec::new(); slots.len()];
        Self { decoding, slots, columns, rows: 0, failures: Vec::new() }
    }

    /// The rows of `messages`, each of which `read` makes into a record.
    pub fn of_messages(
        decoding: &'a Decoding,
        messages: &'a Records,
        read: impl Fn(&'a [u8]) -> Result<Value<'a>, Misfit>,
    ) -> Result<Decoded, FormatError> {
        let mut table = Self::new(decoding);
        for message in messages.iter() {
            table.push(within_limit(message).map_err(Misfit::new).and_then(&read));
        }
        table.finish()
    }

    /// Adds what became of the next record.
    pub fn push(&mut self, record: Result<Value<'a>, Misfit>) {
        match record.and_then(|record| self.append(record)) {
            Ok(()) => self.rows += 1,
            Err(misfit) => {
                self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
                let index = self.rows + self.failures.len();
                self.failures.push(Failure { index, reason: misfit.to_string() });
            }
        }
    }

    fn append(&mut self, record: Value<'a>) -> Result<(), Misfit> {
        let mut members = Members::of(record)?;
        for (slot, column) in self.slots.iter().zip(&mut self.columns) {
            column.push(slot.fit_member(&mut members, self.decoding.names())?);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Decoded, FormatError> {
        let Self { decoding, slots, columns, rows, failures } = self;
        decoding.report_absentees(rows, &slots);
        let columns = columns.into_iter().zip(&slots);
        let columns = columns.map(|(values, slot)| array(values, &slot.data_type));
        let columns = columns.collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let rows = RecordBatch::try_new_with_options(decoding.output.clone(), columns, &options)?;
        Ok(Decoded { rows, failures })
    }
}

impl Decoding {
    /// One for each used column.
    pub(crate) fn slots(&self) -> Vec<Slot> {
        self.output.fields().iter().map(|field| Slot::of(field)).collect()
    }

    /// The names of all columns, used or not.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.schema.fields().iter().map(|field| field.name().as_str())
    }

    /// These formats give all the fields of their own schema each time, so one batch tells.
    pub(crate) fn report_absentees(&self, rows: usize, slots: &[Slot]) {
        self.absentees.observe(rows, || slots.iter().flat_map(Slot::sightings).collect());
        self.absentees.conclude();
    }
}
