//! Reading the used columns of a Parquet file.

use std::fmt::Display;
use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::array::{StringArray, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReader};
use parquet::basic::{LogicalType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescPtr;
use uuid::Uuid;

use super::map_leaves;
use crate::decode::{ChunkReader, MAX_CHUNK_RECORDS};
use crate::value::{Value, convert_column, in_another_case, rows_of};
use crate::{Chunk, Contents, Decoded, Decoding, FilePosition, FormatError};

/// What a file starts and ends with.
const MAGIC: [u8; 4] = *b"PAR1";

pub(crate) struct Reader {
    decoding: Decoding,
    batches: ParquetRecordBatchReader,
    /// The columns that hold UUIDs.
    uuids: Vec<String>,
    /// How many of the file's rows have been read.
    done: u64,
}

impl Reader {
    pub fn open(
        decoding: &Decoding,
        contents: &Contents,
        from: FilePosition,
    ) -> Result<Self, FormatError> {
        if contents.is_compressed() || contents.stored_at(0)? != Some(MAGIC) {
            return Err(FormatError::Unreadable("it is not a Parquet file".to_owned()));
        }
        if contents.stored_at(contents.length() - 4)? != Some(MAGIC) {
            return Err(FormatError::Truncated);
        }
        let file = contents.file().try_clone()?;
        let metadata = metadata(&file).map_err(damaged)?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);

        let used = decoding.output.fields().iter();
        let used = used.filter_map(|field| find(builder.schema(), field.name(), decoding));
        let columns = builder.parquet_schema().root_schema().get_fields().iter();
        let uuids =
            columns.filter(|it| it.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid));
        let uuids = uuids.map(|column| column.name().to_owned()).collect();
        let mask = ProjectionMask::roots(builder.parquet_schema(), used);
        let (mut first_group, mut to_skip) = (0, from.line);
        let groups = builder.metadata().row_groups();
        while to_skip > 0 {
            let rows = groups.get(first_group).ok_or(FormatError::Shrunk)?.num_rows() as u64;
            let Some(rest) = to_skip.checked_sub(rows) else { break };
            (first_group, to_skip) = (first_group + 1, rest);
        }
        let groups = Vec::from_iter(first_group..groups.len());
        let builder = builder.with_projection(mask).with_row_groups(groups);
        let batches =
            builder.with_offset(to_skip as usize).with_batch_size(MAX_CHUNK_RECORDS).build();
        Ok(Self {
            decoding: decoding.clone(),
            batches: batches.map_err(damaged)?,
            uuids,
            done: from.line,
        })
    }

    /// Columns that already have their declared type are passed on as they are.
    fn convert(&self, stored: &RecordBatch) -> Result<Decoded, FormatError> {
        let (schema, count) = (&self.decoding.output, stored.num_rows());
        let (mut columns, mut failures) = (Vec::new(), Vec::new());
        let slots = self.decoding.slots();
        for slot in &slots {
            let index = find(stored.schema_ref(), &slot.name, &self.decoding);
            slot.note(index.is_some());
            let is_uuid = |index| self.uuids.contains(stored.schema_ref().field(index).name());
            let column = match index {
                Some(index) if slot.data_type == DataType::Utf8 && is_uuid(index) => {
                    spelt_uuids(stored.column(index))
                }
                Some(index) => stored.column(index).clone(),
                None => new_null_array(&slot.data_type, count),
            };
            columns.push(convert_column(&column, slot, &mut failures)?);
        }
        self.decoding.report_absentees(count, &slots);
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let mut rows = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
        if !failures.is_empty() {
            failures.sort_by_key(|failure| failure.index);
            failures.dedup_by_key(|failure| failure.index);
            let mut is_kept = vec![true; count];
            failures.iter().for_each(|failure| is_kept[failure.index] = false);
            rows = filter_record_batch(&rows, &BooleanArray::from(is_kept))?;
        }
        Ok(Decoded { rows, failures })
    }
}

impl ChunkReader for Reader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>, FormatError> {
        let Some(stored) = self.batches.next().transpose().map_err(damaged)? else {
            return Ok(None);
        };
        let decoded = self.convert(&stored)?;
        let records = (!decoded.failures.is_empty()).then(|| rows_of(&stored)).transpose()?;
        let records = records.map(|rows| rows.iter().map(Value::to_json).collect());
        let lines = Vec::from_iter((self.done + 1..).take(stored.num_rows()));
        self.done += lines.len() as u64;
        Ok(Some(Chunk { records, lines, decoded }))
    }

    fn position(&self) -> FilePosition {
        FilePosition { offset: 0, line: self.done }
    }
}

/// A file's footer, and the types in which its columns are read.
fn metadata(file: &File) -> Result<ArrowReaderMetadata, ParquetError> {
    // What an Arrow writer noted of its own types would only add ways to hold the same values.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let own = ArrowReaderMetadata::load(file, options.clone())?;
    let is_int96 = |column: &ColumnDescPtr| column.physical_type() == PhysicalType::INT96;
    if !own.parquet_schema().columns().iter().any(is_int96) {
        return Ok(own);
    }
    // As nanoseconds, Spark's timestamps outside the years 1678 to 2261 would wrap into them.
    let mut leaves = own.parquet_schema().columns().iter();
    let mut widen = |leaf: &DataType| match leaves.next() {
        Some(column) if is_int96(column) => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ => leaf.clone(),
    };
    let columns = own.schema().fields().iter().map(|column| {
        Field::clone(column).with_data_type(map_leaves(column.data_type(), &mut widen))
    });
    let schema = Schema::new(Vec::from_iter(columns));
    ArrowReaderMetadata::try_new(own.metadata().clone(), options.with_schema(schema.into()))
}

/// The column called `name`, or else one that is called so in another letter case.
fn find(stored: &Schema, name: &str, decoding: &Decoding) -> Option<usize> {
    stored.index_of(name).ok().or_else(|| {
        let fits = in_another_case(name, decoding.names())?;
        stored.fields().iter().position(|column| fits(column.name()))
    })
}

/// UUIDs as text. Anything but sixteen bytes stays as it is.
fn spelt_uuids(column: &ArrayRef) -> ArrayRef {
    let Some(uuids) = column.as_fixed_size_binary_opt().filter(|it| it.value_length() == 16) else {
        return column.clone();
    };
    let spelt = uuids.iter().map(|bytes| Some(Uuid::from_slice(bytes?).ok()?.to_string()));
    Arc::new(StringArray::from_iter(spelt))
}

fn damaged(cause: impl Display) -> FormatError {
    FormatError::Unreadable(cause.to_string())
}
