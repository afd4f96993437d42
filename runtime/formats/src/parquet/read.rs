//! Reading the used columns of a Parquet file.

use std::fmt::Display;

use arrow::array::{BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReader};

use crate::decode::{ChunkReader, MAX_CHUNK_RECORDS};
use crate::value::{Value, convert_column, rows_of};
use crate::{Chunk, Contents, Decoded, Decoding, FilePosition, FormatError};

/// What a file starts and ends with.
const MAGIC: [u8; 4] = *b"PAR1";

pub(crate) struct Reader {
    decoding: Decoding,
    batches: ParquetRecordBatchReader,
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
        // What an Arrow writer noted of its own types would only add ways to hold the same values.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let file = contents.file().try_clone()?;
        let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)
            .map_err(damaged)?;

        let used = decoding.output.fields().iter().filter_map(|f| find(builder.schema(), f.name()));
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
        Ok(Self { decoding: decoding.clone(), batches: batches.map_err(damaged)?, done: from.line })
    }

    /// Columns that already have their declared type are passed on as they are.
    fn convert(&self, stored: &RecordBatch) -> Result<Decoded, FormatError> {
        let (schema, count) = (&self.decoding.output, stored.num_rows());
        let (mut columns, mut failures) = (Vec::new(), Vec::new());
        for field in schema.fields() {
            let index = find(stored.schema_ref(), field.name());
            self.decoding.absentees.note(field.name(), index.is_some());
            let nulls = || new_null_array(field.data_type(), count);
            let column = index.map_or_else(nulls, |index| stored.column(index).clone());
            columns.push(convert_column(&column, field, &mut failures)?);
        }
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

/// The column called `name`, or else one that is called so in another letter case.
fn find(schema: &Schema, name: &str) -> Option<usize> {
    let in_any_case = || schema.fields().iter().position(|f| f.name().eq_ignore_ascii_case(name));
    schema.index_of(name).ok().or_else(in_any_case)
}

fn damaged(cause: impl Display) -> FormatError {
    FormatError::Unreadable(cause.to_string())
}
