//! CSV, quoted as RFC 4180 has it.

use arrow::datatypes::Fields;

use super::values::Values;
use crate::CsvOptions;

/// The line of column names.
pub(super) fn header(fields: &Fields, options: &CsvOptions) -> Vec<u8> {
    let delimiter = options.delimiter_or_comma();
    let mut line = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        if index > 0 {
            line.push(delimiter);
        }
        cell(delimiter, &mut line, |out| out.extend_from_slice(field.name().as_bytes()));
    }
    line.push(b'\n');
    line
}

/// Columns that are written as the cells of a row.
pub(super) struct Row<'a> {
    columns: Vec<Values>,
    delimiter: u8,
    null: &'a str,
}

impl<'a> Row<'a> {
    pub fn new(columns: Vec<Values>, options: &'a CsvOptions) -> Self {
        let null = options.nulls.first().map_or("", String::as_str);
        Self { columns, delimiter: options.delimiter_or_comma(), null }
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        // Readers skip a row that has nothing in it, so its first cell is an empty pair of quotes.
        let is_blank = || self.columns.iter().all(|values| values.is_null(row));
        for (index, values) in self.columns.iter().enumerate() {
            if index > 0 {
                out.push(self.delimiter);
            }
            if !values.is_null(row) {
                cell(self.delimiter, out, |out| values.write_text(row, out));
            } else if !self.null.is_empty() || (index == 0 && is_blank()) {
                cell(self.delimiter, out, |out| out.extend_from_slice(self.null.as_bytes()));
            }
        }
    }
}

/// Appends what `write` writes, in quotes if a reader would otherwise split, trim or miss it.
#[inline]
fn cell(delimiter: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    write(out);
    let text = &out[start..];
    let is_special = |byte: u8| byte == delimiter || matches!(byte, b'"' | b'\r' | b'\n');
    // A fold has no early exit, so it is vectorised.
    let has_special = text.iter().fold(false, |found, &byte| found | is_special(byte));
    if has_special || text.is_empty() || text.trim_ascii().len() < text.len() {
        quote_from(start, out);
    }
}

fn quote_from(start: usize, out: &mut Vec<u8>) {
    let text = out.split_off(start);
    out.push(b'"');
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        if piece.ends_with(b"\"") {
            out.push(b'"');
        }
    }
    out.push(b'"');
}
