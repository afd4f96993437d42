//! The columns of partial results. They are stored in checkpoints, so their order is a format.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, UInt16Type};
use millrace_dataflow::{KeyGroup, Rejection, Result, Segment, key_groups};
use millrace_sql::Aggregation;

use crate::grid::Pane;
use crate::operands::conform;

const PANE: usize = 1;

/// Key group, pane, key, the state of each call; and when shuffled, origin and record.
pub(super) struct Layout {
    pub stored: SchemaRef,
    pub shuffled: SchemaRef,
    /// The pane and the key, which together tell groups apart.
    pub identity: Range<usize>,
    /// The state of each call.
    pub states: Vec<Range<usize>>,
}

impl Layout {
    pub fn new(sql: &Aggregation) -> Self {
        let mut types = vec![DataType::UInt16, DataType::Int64];
        types.extend(sql.per_row[..sql.key_columns].iter().map(|key| key.data_type().clone()));
        let identity = PANE..types.len();
        let mut states = Vec::new();
        for call in &sql.calls {
            states.push(types.len()..types.len() + call.state.len());
            types.extend(call.state.iter().cloned());
        }
        let stored = numbered(&types);
        types.extend([DataType::Utf8, DataType::Utf8]);
        Self { stored, shuffled: numbered(&types), identity, states }
    }

    /// Partial results in their stored form.
    pub fn assemble(&self, identity: Vec<ArrayRef>, states: Vec<ArrayRef>) -> Result<RecordBatch> {
        let len = identity[0].len();
        let groups: ArrayRef = Arc::new(key_groups(&identity[1..], len)?);
        conform(&self.stored, &[vec![groups], identity, states].concat(), len)
    }

    /// Adds, for partial results that each stand for one row, what to report if it proves late.
    pub fn shuffle(&self, stored: &RecordBatch, rows: Option<&[Rejection]>) -> Result<RecordBatch> {
        let mut columns = stored.columns().to_vec();
        match rows {
            Some(rows) => {
                let origins: StringArray = rows.iter().map(|row| row.origin.as_ref()).collect();
                let records = StringArray::from_iter_values(rows.iter().map(|row| &row.record));
                columns.extend([Arc::new(origins) as ArrayRef, Arc::new(records)]);
            }
            None => columns.extend(vec![new_null_array(&DataType::Utf8, stored.num_rows()); 2]),
        }
        Ok(RecordBatch::try_new(self.shuffled.clone(), columns)?)
    }

    /// Drops what [`Self::shuffle`] added.
    pub fn store(&self, shuffled: &RecordBatch) -> Result<RecordBatch> {
        let columns = &shuffled.columns()[..self.stored.fields().len()];
        Ok(RecordBatch::try_new(self.stored.clone(), columns.to_vec())?)
    }

    /// The key of each partial result.
    pub fn key<'a>(&self, partials: &'a RecordBatch) -> &'a [ArrayRef] {
        &partials.columns()[self.identity.start + 1..self.identity.end]
    }

    /// The origin and record of a shuffled partial result, if it stands for one row.
    pub fn row<'a>(&self, shuffled: &'a RecordBatch, row: usize) -> [Option<&'a str>; 2] {
        [0, 1].map(|offset| {
            let column = shuffled.column(self.stored.fields().len() + offset);
            column.is_valid(row).then(|| column.as_string::<i32>().value(row))
        })
    }
}

/// The pane of each partial result.
pub(super) fn panes(partials: &RecordBatch) -> &[Pane] {
    partials.column(PANE).as_primitive::<Int64Type>().values()
}

/// The same partial results, each in the pane that `move_to` gives for its own.
pub(super) fn moved(partials: &RecordBatch, move_to: impl Fn(Pane) -> Pane) -> Result<RecordBatch> {
    let mut columns = partials.columns().to_vec();
    columns[PANE] =
        Arc::new(Int64Array::from_iter_values(panes(partials).iter().map(|&p| move_to(p))));
    Ok(RecordBatch::try_new(partials.schema(), columns)?)
}

/// The key group of each partial result.
pub(super) fn key_groups_of(partials: &RecordBatch) -> &[KeyGroup] {
    partials.column(Segment::KEY_GROUP_COLUMN).as_primitive::<UInt16Type>().values()
}

fn numbered(types: &[DataType]) -> SchemaRef {
    let fields = types.iter().enumerate().map(|(n, t)| Field::new(n.to_string(), t.clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
