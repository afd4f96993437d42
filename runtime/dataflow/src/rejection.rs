//! Rows that cannot be processed.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use base64::prelude::{BASE64_STANDARD, Engine};
use millrace_formats::{Encoding, Format};

use crate::{Batch, Fetch, HIDDEN, redact};

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let text = |name| Field::new(name, DataType::Utf8, true);
    Arc::new(Schema::new(["step", "reason", "origin", "record"].map(text).to_vec()))
});

/// A row that a step could not process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// What was wrong with it.
    pub reason: String,
    /// The record that it came from, if a single one did.
    pub origin: Option<String>,
    /// That record as it was read, while it is still at hand; else the row as JSON.
    pub record: String,
}

impl Rejection {
    /// Rejects one row of a batch.
    pub fn of_row(batch: &Batch, row: usize, reason: impl Into<String>) -> Self {
        let record = batch.origins.as_ref().map(|o| (&*o.fetch, o.record_of[row] as usize));
        let bytes = record.and_then(|(fetch, record)| Some(fetch.records.as_ref()?.get(record)));
        Self {
            reason: reason.into(),
            origin: record.map(|(fetch, record)| fetch.origin(record)),
            record: bytes.map_or_else(|| as_json(&batch.rows.slice(row, 1)), as_text),
        }
    }

    /// Rejects a record that never became a row.
    pub fn of_record(fetch: &Fetch, record: usize, reason: String) -> Self {
        let bytes = fetch.records.as_ref().map_or(&[][..], |records| records.get(record));
        Self { reason, origin: Some(fetch.origin(record)), record: as_text(bytes) }
    }

    /// Rejects a message that was made of a row, which is no longer at hand.
    pub fn of_message(value: &[u8], reason: String) -> Self {
        Self { reason, origin: None, record: as_text(value) }
    }

    /// The columns of every `STEP.rejected` output, and of dead letters.
    pub fn schema() -> SchemaRef {
        SCHEMA.clone()
    }

    /// The rejections of a step as rows of [`Rejection::schema`].
    pub fn into_rows(step: &str, rejections: &[Self]) -> RecordBatch {
        let all = || rejections.iter();
        let columns: [StringArray; 4] = [
            all().map(|_| Some(step)).collect(),
            all().map(|rejection| Some(redact(&rejection.reason))).collect(),
            all().map(|rejection| rejection.origin.as_ref()).collect(),
            all().map(|rejection| Some(&rejection.record)).collect(),
        ];
        let columns = columns.map(|column| Arc::new(column) as ArrayRef);
        RecordBatch::try_new(Self::schema(), columns.to_vec()).expect("four text columns")
    }
}

/// Bytes that are not text are kept whole all the same.
fn as_text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => format!("base64:{}", BASE64_STANDARD.encode(bytes)),
    }
}

fn as_json(row: &RecordBatch) -> String {
    let fields = row.schema_ref().fields();
    let shown = (0..fields.len()).filter(|&column| !fields[column].name().starts_with(HIDDEN));
    let row = &row.project(&Vec::from_iter(shown)).expect("its own columns");
    match Encoding::rows(Format::Json, row.schema()).and_then(|json| json.messages(row)) {
        Ok(json) => as_text(json.records.get(0)),
        Err(_) => format!("{:?}", row.columns()),
    }
}
