//! The columns of partial results. They are stored in checkpoints, so their order is a format.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, UInt16Type};
use millrace_dataflow::{KeyGroup, Rejection, Result, Segment, Time, key_groups};
use millrace_sql::Aggregation;

const WINDOW_START: usize = 1;

/// Key group, window start, key, the state of each call; and when shuffled, origin and record.
pub(super) struct Layout {
    pub stored: SchemaRef,
    pub shuffled: SchemaRef,
    /// The window's start and the key, which together tell groups apart.
    pub identity: Range<usize>,
    /// The state of each call.
    pub states: Vec<Range<usize>>,
}

impl Layout {
    pub fn new(sql: &Aggregation) -> Self {
        let mut types = vec![DataType::UInt16, DataType::Int64];
        types.extend(sql.per_row[..sql.key_columns].iter().map(|key| key.data_type().clone()));
        let identity = WINDOW_START..types.len();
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
        let groups: ArrayRef = Arc::new(key_groups(&identity[1..], identity[0].len())?);
        let columns = [groups].into_iter().chain(identity).chain(states);
        // An accumulator may name the inner field of a list otherwise than its function declares.
        let columns =
            columns.zip(self.stored.fields()).map(|(c, field)| cast(&c, field.data_type()));
        Ok(RecordBatch::try_new(self.stored.clone(), columns.collect::<Result<_, _>>()?)?)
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

    /// The origin and record of a shuffled partial result, if it stands for one row.
    pub fn row<'a>(&self, shuffled: &'a RecordBatch, row: usize) -> [Option<&'a str>; 2] {
        [0, 1].map(|offset| {
            let column = shuffled.column(self.stored.fields().len() + offset);
            column.is_valid(row).then(|| column.as_string::<i32>().value(row))
        })
    }
}

/// The window of each partial result.
pub(super) fn window_starts(partials: &RecordBatch) -> &[Time] {
    partials.column(WINDOW_START).as_primitive::<Int64Type>().values()
}

/// The key group of each partial result.
pub(super) fn key_groups_of(partials: &RecordBatch) -> &[KeyGroup] {
    partials.column(Segment::KEY_GROUP_COLUMN).as_primitive::<UInt16Type>().values()
}

fn numbered(types: &[DataType]) -> SchemaRef {
    let fields = types.iter().enumerate().map(|(n, t)| Field::new(n.to_string(), t.clone(), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}
