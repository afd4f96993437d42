//! Compact JSON.

use std::ops::Range;

use arrow::array::{ArrayRef, StringArray, StringBuilder};
use arrow::datatypes::Fields;
use arrow::error::ArrowError;

use super::values::{Kind, Values};

/// The JSON text of each value, or null where that would be `null`.
pub fn to_json(column: &ArrayRef) -> Result<StringArray, ArrowError> {
    let values = Values::new(column)?;
    let mut texts = StringBuilder::with_capacity(column.len(), 0);
    let mut text = Vec::new();
    for row in 0..column.len() {
        text.clear();
        write(&values, row, &mut text);
        texts.append_option((text != b"null").then_some(str::from_utf8(&text)?));
    }
    Ok(texts.finish())
}

/// Columns that are written as the members of an object.
pub(super) struct Object {
    /// Each column, after the text that leads up to its value, such as `,"price":`.
    members: Vec<(Lead, Values)>,
}

impl Object {
    pub fn new(fields: &Fields, columns: Vec<Values>) -> Self {
        let leads = fields.iter().enumerate().map(|(index, field)| {
            let mut lead = if index == 0 { Vec::new() } else { vec![b','] };
            string(field.name(), &mut lead);
            lead.push(b':');
            Lead::new(lead)
        });
        Self { members: leads.zip(columns).collect() }
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (lead, values) in &self.members {
            lead.write(out);
            write(values, row, out);
        }
        out.push(b'}');
    }
}

/// Constant text. Copying a fixed length and dropping the excess is faster than copying its own.
struct Lead {
    padded: Vec<u8>,
    length: usize,
}

impl Lead {
    const STRIDE: usize = 16;

    fn new(mut text: Vec<u8>) -> Self {
        let length = text.len();
        text.resize(length.next_multiple_of(Self::STRIDE), 0);
        Self { padded: text, length }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        for stride in self.padded.as_chunks::<{ Self::STRIDE }>().0 {
            out.extend_from_slice(stride);
        }
        out.truncate(end);
    }
}

/// Writes one value. JSON has no NaN or infinity, so they are null.
#[inline(always)]
pub(super) fn write(values: &Values, row: usize, out: &mut Vec<u8>) {
    match &values.kind {
        _ if values.is_null(row) => out.extend_from_slice(b"null"),
        Kind::Float32(floats) if !floats[row].is_finite() => out.extend_from_slice(b"null"),
        Kind::Float64(floats) if !floats[row].is_finite() => out.extend_from_slice(b"null"),
        Kind::Boolean(_)
        | Kind::Signed(_)
        | Kind::Unsigned(_)
        | Kind::Float32(_)
        | Kind::Float64(_)
        | Kind::Decimal { .. }
        | Kind::Digits(_)
        | Kind::Json(_) => values.write_text(row, out),
        Kind::Date(_) | Kind::Timestamp(..) | Kind::Binary(_) => {
            out.push(b'"');
            values.write_text(row, out);
            out.push(b'"');
        }
        Kind::String(strings) => string(strings.value(row), out),
        Kind::StringView(strings) => string(strings.value(row), out),
        Kind::List { .. } | Kind::Map { .. } | Kind::Struct(_) => write_nested(values, row, out),
    }
}

/// Kept apart so that [`write`] is not recursive, and can be inlined.
#[inline(never)]
pub(super) fn write_nested(values: &Values, row: usize, out: &mut Vec<u8>) {
    match &values.kind {
        Kind::Struct(object) => object.write(row, out),
        Kind::List { offsets, items } => {
            let range = offsets[row] as usize..offsets[row + 1] as usize;
            sequence(*b"[]", range, out, |item, out| write(items, item, out));
        }
        Kind::Map { offsets, keys, values } => {
            let range = offsets[row] as usize..offsets[row + 1] as usize;
            sequence(*b"{}", range, out, |entry, out| {
                let mut key = Vec::new();
                keys.write_text(entry, &mut key);
                string(&String::from_utf8_lossy(&key), out);
                out.push(b':');
                write(values, entry, out);
            });
        }
        _ => write(values, row, out),
    }
}

fn sequence(
    [open, close]: [u8; 2],
    range: Range<usize>,
    out: &mut Vec<u8>,
    write_element: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(open);
    for index in range.clone() {
        if index > range.start {
            out.push(b',');
        }
        write_element(index, out);
    }
    out.push(close);
}

#[inline]
fn string(text: &str, out: &mut Vec<u8>) {
    json_escape_simd::escape_into(text, out);
}
