//! JSON values into a column of any type.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StructArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use jiter::{Jiter, JiterError, Peek};

use super::fault::{Fault, Outcome};
use super::object::Object;
use super::simple;
use crate::decode::column::{Column, Nulls, Offsets};
use crate::decode::problem::Problem;

/// The values so far at one place in the schema.
pub(super) enum Node {
    Scalar(Column),
    List(Box<List>),
    Struct(Box<Struct>),
}

pub(super) struct List {
    field: FieldRef,
    items: Node,
    offsets: Offsets,
    nulls: Nulls,
}

pub(super) struct Struct {
    fields: Fields,
    object: Object,
    nulls: Nulls,
}

impl Node {
    /// No values yet, if `field` can be decoded. It must be nullable, as any key may be missing.
    pub fn new(field: &Field) -> Option<Self> {
        Some(match field.data_type() {
            _ if !field.is_nullable() => return None,
            DataType::List(item) => Self::List(Box::new(List {
                field: Arc::clone(item),
                items: Self::new(item)?,
                offsets: Offsets::default(),
                nulls: Nulls::default(),
            })),
            DataType::Struct(fields) => Self::Struct(Box::new(Struct {
                fields: fields.clone(),
                object: Object::new(fields, &Vec::from_iter(0..fields.len()))?,
                nulls: Nulls::default(),
            })),
            scalar => Self::Scalar(Column::new(scalar)?),
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Scalar(column) => column.len(),
            Self::List(list) => list.offsets.len(),
            Self::Struct(node) => node.object.len(),
        }
    }

    /// Appends the value with which `text` starts. After a fault, the caller truncates.
    #[inline(always)]
    pub fn read<'a>(&mut self, text: &'a [u8]) -> Outcome<'a> {
        if let Self::Scalar(column) = self {
            if let Some((content, rest)) = simple::string(text) {
                if column.push_utf8(content).is_ok() {
                    return Ok(rest);
                }
            } else if let Some((value, rest)) = simple::integer(text)
                && column.try_push_integer(value)
            {
                return Ok(rest);
            }
        }
        self.parse(text)
    }

    #[inline(never)]
    fn parse<'a>(&mut self, text: &'a [u8]) -> Outcome<'a> {
        let text = skip_whitespace(text);
        match (&mut *self, text) {
            (_, [b'n', b'u', b'l', b'l', rest @ ..]) => {
                self.push_null();
                Ok(rest)
            }
            (Self::Scalar(column), _) => read_scalar(column, text),
            (Self::List(list), [b'[', items @ ..]) => list.read(text, items),
            (Self::List(_), _) => Err(Fault::misfit(text, Problem::Not("an array"))),
            (Self::Struct(node), [b'{', ..]) => node.object.read(text),
            (Self::Struct(_), _) => Err(Fault::misfit(text, Problem::Not("an object"))),
        }
    }

    pub fn push_null(&mut self) {
        let row = self.len();
        match self {
            Self::Scalar(column) => column.push_null(),
            Self::List(list) => {
                list.nulls.mark(row);
                list.offsets.resize(row + 1);
            }
            Self::Struct(node) => {
                node.nulls.mark(row);
                node.object.end_row_with_nulls();
            }
        }
    }

    /// Forgets all but the first `rows` values, and any value that was only partly read.
    pub fn truncate(&mut self, rows: usize) {
        match self {
            Self::Scalar(column) => column.truncate(rows),
            Self::List(list) => {
                list.nulls.truncate(rows);
                list.offsets.resize(rows.min(list.offsets.len()));
                list.items.truncate(list.offsets.end());
            }
            Self::Struct(node) => {
                node.nulls.truncate(rows);
                node.object.truncate(rows);
            }
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        let rows = self.len();
        match self {
            Self::Scalar(column) => column.finish(),
            Self::List(list) => Arc::new(ListArray::new(
                Arc::clone(&list.field),
                list.offsets.finish(),
                list.items.finish(),
                list.nulls.finish(rows),
            )),
            Self::Struct(node) => {
                let (columns, nulls) = (node.object.finish(), node.nulls.finish(rows));
                let array =
                    StructArray::try_new_with_length(node.fields.clone(), columns, nulls, rows);
                Arc::new(array.expect("each field has one value per row"))
            }
        }
    }
}

impl List {
    /// Appends the array that starts `text`, in which `items` follows the bracket.
    fn read<'a>(&mut self, text: &'a [u8], items: &'a [u8]) -> Outcome<'a> {
        let mut rest = skip_whitespace(items);
        let mut count = 0;
        while !rest.starts_with(b"]") {
            if count > 0 {
                let after_comma = rest.strip_prefix(b",");
                rest = after_comma.ok_or_else(|| Fault::malformed(rest, "expected `,` or `]`"))?;
            }
            rest = skip_whitespace(self.items.read(rest).map_err(|fault| fault.in_item(count))?);
            count += 1;
        }
        self.offsets.push(self.items.len()).map_err(|problem| Fault::misfit(text, problem))?;
        Ok(&rest[1..])
    }
}

#[inline]
fn read_scalar<'a>(column: &mut Column, text: &'a [u8]) -> Outcome<'a> {
    let syntax = |error: JiterError| Fault::syntax(text, &error);
    let mut parser = Jiter::new(text);
    let pushed = match (text.first().copied(), column.data_type()) {
        (Some(b'"'), _) => column.push_utf8(parser.known_str().map_err(syntax)?.as_bytes()),
        (Some(first @ (b'-' | b'0'..=b'9')), data_type)
            if !matches!(data_type, DataType::Boolean | DataType::Binary) =>
        {
            column.push_text(parser.known_number_bytes(Peek::new(first)).map_err(syntax)?)
        }
        (Some(first @ (b't' | b'f')), DataType::Boolean | DataType::Utf8) => {
            parser.known_bool(Peek::new(first)).map_err(syntax)?;
            column.push_text(parser.slice_to_current(0))
        }
        (_, data_type) => Err(Problem::Not(describe(data_type))),
    };
    match pushed {
        Ok(()) => Ok(&text[parser.current_index()..]),
        Err(problem) => Err(Fault::misfit(text, problem)),
    }
}

fn describe(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Boolean => "true or false",
        DataType::Utf8 => "a string",
        DataType::Binary => "a base64 string",
        DataType::Date32 => "a date",
        DataType::Timestamp(..) => "a timestamp",
        _ if data_type.is_integer() => "an integer",
        _ => "a number",
    }
}

/// Passes over the value with which `text` starts, checking only its syntax.
#[inline(always)]
pub(super) fn skip(text: &[u8]) -> Outcome<'_> {
    let rest = match text.first() {
        Some(b'"') => simple::string(text).map(|(_, rest)| rest),
        _ => simple::integer(text).map(|(_, rest)| rest),
    };
    rest.map_or_else(|| skip_by_parsing(text), Ok)
}

#[inline(never)]
fn skip_by_parsing(text: &[u8]) -> Outcome<'_> {
    let mut parser = Jiter::new(text);
    match parser.next_skip() {
        Ok(()) => Ok(&text[parser.current_index()..]),
        Err(error) => Err(Fault::syntax(text, &error)),
    }
}

/// JSON's whitespace is narrower than ASCII's.
#[inline]
pub(super) fn skip_whitespace(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = text {
        text = rest;
    }
    text
}
