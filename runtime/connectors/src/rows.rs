//! From records to rows: what every decoding source does with what it has read.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{filter, filter_record_batch, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use millrace_dataflow::{Result, record_batch};
use millrace_formats::{Decoded, Decoding, Failure, MessageDecoder, Records, map_type};

use crate::format_fault;

/// What a source knows of a record besides its decoded content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metadata {
    /// The message's topic.
    Topic,
    /// The message's key, as text.
    Key,
    /// The message's key, as it is.
    KeyBytes,
    /// The column with this index of the message's decoded key.
    KeyField(usize),
    /// The message's headers.
    Headers,
    /// The number of the message's partition.
    Partition,
    /// The message's offset in its partition.
    Offset,
    /// Kafka's timestamp, or the moment at which an MQTT message was received.
    Timestamp,
    /// The record's bytes.
    Payload,
    /// Whether the message has no value. Without this column such messages are skipped.
    Tombstone,
    /// The same from a source that has no tombstones. Every source offers it.
    NoTombstone,
    /// The file's name.
    File,
}

impl Metadata {
    /// The type of the column that it fills, where decoded keys have the columns `keys`.
    pub fn data_type(self, keys: &Schema) -> DataType {
        match self {
            Self::Topic | Self::Key | Self::File => DataType::Utf8,
            Self::KeyBytes | Self::Payload => DataType::Binary,
            Self::KeyField(index) => keys.field(index).data_type().clone(),
            Self::Headers => map_type(DataType::Utf8, DataType::Utf8),
            Self::Partition | Self::Offset => DataType::Int64,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Self::Tombstone | Self::NoTombstone => DataType::Boolean,
        }
    }
}

/// How records become rows: the decoded columns, then the metadata columns.
#[derive(Clone)]
pub struct RowShape {
    /// Gives the first columns.
    pub decoding: Decoding,
    /// Gives the columns of keys, if the metadata hold any.
    pub keys: Option<Decoding>,
    /// Gives the other columns. The source must offer each.
    pub metadata: Vec<Metadata>,
    /// The schema of the whole.
    pub schema: SchemaRef,
}

impl RowShape {
    /// Completes decoded rows. `column` gives a value for every record, failed or not.
    pub(crate) fn rows(
        &self,
        decoded: &Decoded,
        column: impl Fn(Metadata) -> ArrayRef,
    ) -> Result<RecordBatch, ArrowError> {
        let mut columns = decoded.rows.columns().to_vec();
        if !self.metadata.is_empty() {
            let has_row = BooleanArray::from(has_row(decoded));
            for &metadata in &self.metadata {
                let values = match metadata {
                    Metadata::NoTombstone => {
                        Arc::new(BooleanArray::from(vec![false; has_row.len()]))
                    }
                    offered => column(offered),
                };
                columns.push(filter(&values, &has_row)?);
            }
        }
        record_batch(self.schema.clone(), columns, decoded.rows.num_rows())
    }
}

/// The column for [`Metadata::Payload`].
pub(crate) fn payloads(records: &Records) -> ArrayRef {
    Arc::new(BinaryArray::from_iter_values(records.iter()))
}

/// Decodes records of which some may be absent. It gives a row for each, which is null if the
/// record is absent or among the failures.
pub(crate) fn decode_sparse(
    decoder: &mut MessageDecoder,
    records: &BinaryArray,
) -> Result<(RecordBatch, Vec<Failure>)> {
    let mut decoded = decoder.decode(&records.iter().flatten().collect()).map_err(format_fault)?;
    let present = records.iter().enumerate().filter_map(|(index, record)| record.and(Some(index)));
    let present = Vec::from_iter(present);

    let mut row_of = vec![None; records.len()];
    let with_rows = present.iter().zip(has_row(&decoded)).filter(|(_, has_row)| *has_row);
    for (row, (&record, _)) in (0..).zip(with_rows) {
        row_of[record] = Some(row);
    }
    let row_of = UInt32Array::from(row_of);
    let columns = decoded.rows.columns().iter().map(|column| take(column, &row_of, None));
    let columns = columns.collect::<Result<_, _>>()?;
    let fields = decoded.rows.schema_ref().fields().iter();
    let schema = Schema::new(Vec::from_iter(fields.map(|f| Field::clone(f).with_nullable(true))));

    decoded.failures.iter_mut().for_each(|failure| failure.index = present[failure.index]);
    Ok((record_batch(schema.into(), columns, records.len())?, decoded.failures))
}

/// Fails further records, whatever the decoder made of them.
pub(crate) fn refuse(decoded: Decoded, mut refused: Vec<Failure>) -> Result<Decoded, ArrowError> {
    if refused.is_empty() {
        return Ok(decoded);
    }
    refused.sort_by_key(|failure| failure.index);
    let is_kept = |record| refused.binary_search_by_key(&record, |failure| failure.index).is_err();
    let records = has_row(&decoded).into_iter().enumerate();
    let keep: Vec<bool> =
        records.filter(|(_, has_row)| *has_row).map(|(i, _)| is_kept(i)).collect();
    let rows = filter_record_batch(&decoded.rows, &keep.into())?;

    // The sort is stable, so a record that failed twice keeps the refusal as its reason.
    refused.extend(decoded.failures);
    refused.sort_by_key(|failure| failure.index);
    refused.dedup_by_key(|failure| failure.index);
    Ok(Decoded { rows, failures: refused })
}

/// For each record, whether it became a row.
fn has_row(decoded: &Decoded) -> Vec<bool> {
    let mut has_row = vec![true; decoded.rows.num_rows() + decoded.failures.len()];
    for failure in &decoded.failures {
        has_row[failure.index] = false;
    }
    has_row
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;
    use serde_json::json;

    use super::*;
    use crate::testing::{as_json, row_shape};

    #[test]
    fn metadata_stays_with_its_record_past_failures_and_refusals() {
        let shape = row_shape(&[Metadata::Offset, Metadata::NoTombstone]);
        let records = Records::from_iter([r#"{"n":0}"#, "{", r#"{"n":2}"#, "{", r#"{"n":4}"#]);
        let refusals = [2, 3].map(|index| Failure { index, reason: "refused".into() });
        let decoded =
            refuse(shape.decoding.messages().decode(&records).unwrap(), refusals.into()).unwrap();

        let failures = decoded.failures.iter().map(|f| (f.index, f.reason == "refused"));
        assert_eq!(Vec::from_iter(failures), [(1, false), (2, true), (3, true)]);
        let offsets = |_| Arc::new(Int64Array::from_iter_values(10..15)) as ArrayRef;
        assert_eq!(
            as_json(&shape.rows(&decoded, offsets).unwrap()),
            [0, 4].map(|n| json!({"n": n, "Offset": 10 + n, "NoTombstone": false}))
        );
    }

    #[test]
    fn absent_records_give_null_rows_and_shift_no_failure() {
        let records = [None, Some("{"), Some(r#"{"n":2}"#), None, Some("{"), Some(r#"{"n":5}"#)];
        let mut decoder = row_shape(&[]).decoding.messages();
        let (rows, failures) =
            decode_sparse(&mut decoder, &BinaryArray::from_iter(records)).unwrap();
        let expected = [None, None, Some(2), None, None, Some(5)];
        assert_eq!(as_json(&rows), expected.map(|n| json!({"n": n})));
        assert_eq!(Vec::from_iter(failures.iter().map(|failure| failure.index)), [1, 4]);
    }
}
