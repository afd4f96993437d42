mod csv;
mod files;
mod json;
mod json_oracle;
mod scalars;

use std::io::{Seek, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::{Decoded, Decoding, FileDecoder, FilePosition, Format, FormatError};

fn decoding(format: Format, schema: SchemaRef) -> Decoding {
    let used = Vec::from_iter(0..schema.fields().len());
    Decoding::new(format, schema, &used).unwrap()
}

/// Each row as Arrow displays it, with `|` between the columns.
fn display(rows: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("∅");
    let formatters = rows.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let formatters: Vec<_> = formatters.map(Result::unwrap).collect();
    let cells = |row| formatters.iter().map(move |column| column.value(row).to_string());
    (0..rows.num_rows()).map(|row| Vec::from_iter(cells(row)).join("|")).collect()
}

/// The row of each record, or why it has none.
fn outcomes(decoded: &Decoded) -> Vec<Result<String, String>> {
    let mut outcomes: Vec<_> = display(&decoded.rows).into_iter().map(Ok).collect();
    for failure in &decoded.failures {
        outcomes.insert(failure.index, Err(failure.reason.clone()));
    }
    outcomes
}

fn message(decoding: &Decoding, record: impl AsRef<[u8]>) -> Result<String, String> {
    outcomes(&decoding.messages().decode(&[record].into_iter().collect()).unwrap()).remove(0)
}

fn open(decoding: &Decoding, bytes: &[u8], from: FilePosition) -> Result<FileDecoder, FormatError> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    decoding.file(crate::Contents::new(file, None)?, from)
}

/// The line and the outcome of each remaining record.
fn drain(decoder: &mut FileDecoder) -> Vec<(u64, Result<String, String>)> {
    let mut all = Vec::new();
    while let Some(chunk) = decoder.next_chunk().unwrap() {
        all.extend(chunk.lines.iter().copied().zip(outcomes(&chunk.decoded)));
    }
    all
}

/// The rows of a file, with `!LINE` for each failure.
fn read(decoding: &Decoding, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let all = drain(&mut open(decoding, bytes.as_ref(), FilePosition::default()).unwrap());
    all.into_iter().map(|(line, row)| row.unwrap_or_else(|_| format!("!{line}"))).collect()
}

fn refusal(decoding: &Decoding, text: &str) -> String {
    open(decoding, text.as_bytes(), FilePosition::default()).err().unwrap().to_string()
}

#[track_caller]
fn assert_fails(outcome: Result<String, String>, expected: &str) {
    let reason = outcome.unwrap_err();
    assert!(reason.contains(expected), "{reason:?} lacks {expected:?}");
}
