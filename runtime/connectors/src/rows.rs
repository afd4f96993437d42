//! From records to rows: what every decoding source does with what it has read.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, RecordBatch};
use arrow::compute::{filter, filter_record_batch};
use arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use millrace_dataflow::record_batch;
use millrace_formats::{Decoded, Decoding, Failure, Records};

/// What a source knows of a record besides its decoded content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metadata {
    /// The message's topic.
    Topic,
    /// The message's key, as text.
    Key,
    /// The number of the message's partition.
    Partition,
    /// The message's offset in its partition.
    Offset,
    /// Kafka's timestamp, or the moment at which an MQTT message was received.
    Timestamp,
    /// The record's bytes.
    Payload,
    /// The file's name.
    File,
}

impl Metadata {
    /// The type of the column that it fills.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Topic | Self::Key | Self::File => DataType::Utf8,
            Self::Partition | Self::Offset => DataType::Int64,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Self::Payload => DataType::Binary,
        }
    }
}

/// How records become rows: the decoded columns, then the metadata columns.
#[derive(Clone)]
pub struct RowShape {
    /// Gives the first columns.
    pub decoding: Decoding,
    /// Gives the others. The source must offer each.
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
                columns.push(filter(&column(metadata), &has_row)?);
            }
        }
        record_batch(self.schema.clone(), columns, decoded.rows.num_rows())
    }
}

/// The column for [`Metadata::Payload`].
pub(crate) fn payloads(records: &Records) -> ArrayRef {
    Arc::new(BinaryArray::from_iter_values(records.iter()))
}

/// Fails further records, given in order, whatever the decoder made of them.
pub(crate) fn refuse(decoded: Decoded, mut refused: Vec<Failure>) -> Result<Decoded, ArrowError> {
    if refused.is_empty() {
        return Ok(decoded);
    }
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
        let shape = row_shape(&[Metadata::Offset]);
        let records = Records::from_iter([r#"{"n":0}"#, "{", r#"{"n":2}"#, "{", r#"{"n":4}"#]);
        let refusals = [2, 3].map(|index| Failure { index, reason: "refused".into() });
        let decoded =
            refuse(shape.decoding.messages().decode(&records).unwrap(), refusals.into()).unwrap();

        let failures = decoded.failures.iter().map(|f| (f.index, f.reason == "refused"));
        assert_eq!(Vec::from_iter(failures), [(1, false), (2, true), (3, true)]);
        let offsets = |_| Arc::new(Int64Array::from_iter_values(10..15)) as ArrayRef;
        assert_eq!(
            as_json(&shape.rows(&decoded, offsets).unwrap()),
            [json!({"n": 0, "Offset": 10}), json!({"n": 4, "Offset": 14})]
        );
    }
}
