//! Records to rows, by the names of their fields.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;

use super::slot::Slot;
use super::to_arrow::array;
use super::{Members, Misfit, Value};
use crate::{Decoded, Failure, FormatError};

/// Collects one batch. A column that a record lacks is null.
pub(crate) struct Table<'a> {
    schema: SchemaRef,
    slots: Vec<Slot>,
    columns: Vec<Vec<Value<'a>>>,
    /// For each column, whether any record had it.
    is_held: Vec<bool>,
    rows: usize,
    failures: Vec<Failure>,
}

impl<'a> Table<'a> {
    pub fn new(schema: &SchemaRef) -> Self {
        let width = schema.fields().len();
        let (columns, is_held) = (vec![Vec::new(); width], vec![false; width]);
        let slots = schema.fields().iter().map(|field| Slot::of(field)).collect();
        Self { schema: schema.clone(), slots, columns, is_held, rows: 0, failures: Vec::new() }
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
        for (index, slot) in self.slots.iter().enumerate() {
            let member = members.take(&slot.name);
            self.is_held[index] |= member.is_some();
            self.columns[index].push(slot.fit_field(member)?);
        }
        Ok(())
    }

    pub fn finish(self, absentees: &Absentees) -> Result<Decoded, FormatError> {
        let Self { schema, columns, is_held, rows, failures, .. } = self;
        if rows > 0 {
            let fields = schema.fields().iter().zip(is_held);
            fields.for_each(|(field, is_held)| absentees.note(field.name(), is_held));
        }
        let columns = columns.into_iter().zip(schema.fields());
        let columns = columns.map(|(values, field)| array(values, field.data_type()));
        let columns = columns.collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(Decoded {
            rows: RecordBatch::try_new_with_options(schema, columns, &options)?,
            failures,
        })
    }
}

/// Reports each column of a source that its first records lack, once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Absentees(Arc<Mutex<BTreeSet<String>>>);

impl Absentees {
    pub fn note(&self, column: &str, is_held: bool) {
        let is_first = self.0.lock().expect("no holder panics").insert(column.to_owned());
        if is_first && !is_held {
            tracing::warn!(
                "no record so far has held the column `{column}`, which is therefore null; \
                 check its spelling in `schema`"
            );
        }
    }
}
