//! The unit in which rows move.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::ScalarBuffer;
use arrow::compute::{FilterBuilder, take};
use arrow::datatypes::{Int64Type, Schema, SchemaRef};
use arrow::error::ArrowError;

use crate::{Origins, Rank, Turn};

/// Starts the names of columns that the planner adds for itself. No user can write it.
pub const HIDDEN: char = '\0';

/// The number of rows at which a step that makes rows closes a batch.
pub const BATCH_ROWS: usize = 8192;

/// Rows, and what the engine knows about each of them.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The columns that users see.
    pub rows: RecordBatch,
    /// Each row's [`Time`](crate::Time), never null. Absent where no step asks for it.
    pub times: Option<Int64Array>,
    /// Each row's [`Rank`]. Absent where no step asks for it.
    pub ranks: Option<ScalarBuffer<Rank>>,
    /// Absent for rows that no single record gave, such as an aggregate's.
    pub origins: Option<Origins>,
}

impl Batch {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.num_rows()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Rows without columns that stand at these turns, which is how window markers travel.
    pub fn of_markers(markers: &[Turn]) -> Result<Self, ArrowError> {
        let rows = record_batch(Schema::empty().into(), Vec::new(), markers.len())?;
        Ok(Self::from(rows).at_turns(markers.iter().copied()))
    }

    /// The same rows with other times and ranks.
    pub fn at_turns(self, turns: impl IntoIterator<Item = Turn>) -> Self {
        let (times, ranks): (Vec<_>, Vec<_>) = turns.into_iter().unzip();
        Self { times: Some(times.into()), ranks: Some(ranks.into()), ..self }
    }

    /// A row's time and rank. What no step has asked for is zero.
    pub fn turn(&self, row: usize) -> Turn {
        let time = self.times.as_ref().map_or(0, |times| times.value(row));
        (time, self.ranks.as_ref().map_or(0, |ranks| ranks[row]))
    }

    /// The same rows, no longer holding on to the bytes of the records that they came from.
    pub fn detached(self) -> Self {
        let origins = self.origins.map(|it| Origins::one_to_one(it.detach(), it.source_watermark));
        Self { origins, ..self }
    }

    /// The same rows with other columns.
    pub fn with_columns(
        self,
        schema: SchemaRef,
        columns: Vec<ArrayRef>,
    ) -> Result<Self, ArrowError> {
        Ok(Self { rows: record_batch(schema, columns, self.len())?, ..self })
    }

    /// The same rows with only the given columns.
    pub fn project(&self, columns: &[usize]) -> Result<Self, ArrowError> {
        let rows = self.rows.project(columns)?;
        let (times, ranks) = (self.times.clone(), self.ranks.clone());
        Ok(Self { rows, times, ranks, origins: self.origins.clone() })
    }

    /// The rows for which `keep` is true.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Self, ArrowError> {
        let predicate = FilterBuilder::new(keep).optimize().build();
        if predicate.count() == self.len() {
            return Ok(self.clone());
        }
        let times = self.times.as_ref().map(|times| predicate.filter(times)).transpose()?;
        let kept = || keep.values().set_indices().filter(|&row| keep.is_valid(row));
        Ok(Self {
            rows: predicate.filter_record_batch(&self.rows)?,
            times: times.map(|times| times.as_primitive::<Int64Type>().clone()),
            ranks: self.ranks.as_ref().map(|ranks| kept().map(|row| ranks[row]).collect()),
            origins: self.origins.as_ref().map(|origins| origins.take(kept())),
        })
    }

    /// The rows at the given indices, in that order.
    pub fn take(&self, rows: &UInt32Array) -> Result<Self, ArrowError> {
        let columns = self.rows.columns().iter().map(|column| take(column, rows, None));
        let indices = || rows.values().iter().map(|&row| row as usize);
        Ok(Self {
            rows: record_batch(self.rows.schema(), columns.collect::<Result<_, _>>()?, rows.len())?,
            times: (self.times.as_ref())
                .map(|times| Int64Array::from_iter_values(indices().map(|row| times.value(row)))),
            ranks: self.ranks.as_ref().map(|ranks| indices().map(|row| ranks[row]).collect()),
            origins: self.origins.as_ref().map(|origins| origins.take(indices())),
        })
    }

    /// `len` rows from `offset` on, sharing this batch's memory.
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        Self {
            rows: self.rows.slice(offset, len),
            times: self.times.as_ref().map(|times| times.slice(offset, len)),
            ranks: self.ranks.as_ref().map(|ranks| ranks.slice(offset, len)),
            origins: self.origins.as_ref().map(|origins| origins.take(offset..offset + len)),
        }
    }
}

impl From<RecordBatch> for Batch {
    fn from(rows: RecordBatch) -> Self {
        Self { rows, times: None, ranks: None, origins: None }
    }
}

/// A record batch that knows its length even if it has no columns.
pub fn record_batch(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    len: usize,
) -> Result<RecordBatch, ArrowError> {
    let options = RecordBatchOptions::new().with_row_count(Some(len));
    RecordBatch::try_new_with_options(schema, columns, &options)
}
