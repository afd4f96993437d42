//! JSON values into a column of any type.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use jiter::{Jiter, JiterError, Peek};

use super::collection::Collection;
use super::compact::compact;
use super::fault::{Fault, Outcome};
use super::object::Object;
use super::simple;
use crate::decode::buffers::Nulls;
use crate::decode::column::Column;
use crate::decode::problem::Problem;
use crate::{Rules, is_json, json_column};

/// The values so far at one place in the schema.
pub(in crate::decode) enum Node {
    Scalar(Column),
    /// The texts of a `json` column.
    Json(Box<Column>),
    Collection(Box<Collection>),
    Struct(Box<Struct>),
}

pub(in crate::decode) struct Struct {
    fields: Fields,
    object: Object,
    nulls: Nulls,
}

impl Node {
    /// No values yet, if `field` can be decoded. It must be nullable, as any key may be missing.
    pub fn new(field: &Field, rules: &Rules) -> Option<Self> {
        Some(match field.data_type() {
            _ if !field.is_nullable() => return None,
            json if is_json(json) => Self::Json(Box::new(Column::new(&DataType::Utf8)?)),
            DataType::List(item) => Self::Collection(Box::new(Collection::list(item, rules)?)),
            DataType::Map(entry, false) => {
                Self::Collection(Box::new(Collection::map(entry, rules)?))
            }
            DataType::Struct(fields) => {
                let all = Vec::from_iter(0..fields.len());
                Self::Struct(Box::new(Struct {
                    fields: fields.clone(),
                    object: Object::new(fields, &all, |index| rules.part(index))?,
                    nulls: Nulls::default(),
                }))
            }
            scalar => Self::Scalar(Column::with_rules(scalar, rules)?),
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Scalar(column) => column.len(),
            Self::Json(texts) => texts.len(),
            Self::Collection(collection) => collection.len(),
            Self::Struct(node) => node.object.len(),
        }
    }

    /// Appends the value that is all of `text`, or leaves no trace.
    pub fn read_all(&mut self, text: &[u8]) -> Result<(), Fault> {
        let rows = self.len();
        self.read(text).and_then(require_end).inspect_err(|_| self.truncate(rows))
    }

    /// Appends the value with which `text` starts. After a fault, the caller truncates.
    #[inline(always)]
    pub(super) fn read<'a>(&mut self, text: &'a [u8]) -> Outcome<'a> {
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
            (Self::Json(texts), _) => read_json(texts, text),
            (Self::Collection(collection), _) => collection.read(text),
            (Self::Struct(node), [b'{', ..]) => node.object.read(text),
            (Self::Struct(_), _) => Err(Fault::misfit(text, Problem::Not("an object"))),
        }
    }

    /// Fails if the last value is null.
    pub(super) fn require_last(&self) -> Result<(), Fault> {
        if self.is_null(self.len() - 1) {
            return Err(Fault::misfit(b"null", Problem::Required));
        }
        Ok(())
    }

    fn is_null(&self, row: usize) -> bool {
        match self {
            Self::Scalar(column) => column.is_null(row),
            Self::Json(texts) => texts.is_null(row),
            Self::Collection(collection) => collection.is_null(row),
            Self::Struct(node) => node.nulls.contains(row),
        }
    }

    /// Bytes that are the same for equal values of this node, and for no others.
    pub(super) fn identity(&self, row: usize) -> Vec<u8> {
        let parts = match self {
            _ if self.is_null(row) => return Vec::new(),
            Self::Scalar(column) => vec![column.bytes(row).to_vec()],
            Self::Json(texts) => vec![texts.bytes(row).to_vec()],
            Self::Collection(collection) => collection.identities(row),
            Self::Struct(node) => node.object.columns().map(|field| field.identity(row)).collect(),
        };
        let lengths = parts.iter().map(Vec::len).chain([parts.len()]).flat_map(usize::to_le_bytes);
        parts.iter().flatten().copied().chain(lengths).collect()
    }

    /// The objects that this node holds, itself or as the items of collections.
    pub(super) fn object(&self) -> Option<&Object> {
        match self {
            Self::Scalar(_) | Self::Json(_) => None,
            Self::Collection(collection) => collection.items.object(),
            Self::Struct(node) => Some(&node.object),
        }
    }

    pub fn push_null(&mut self) {
        let row = self.len();
        match self {
            Self::Scalar(column) => column.push_null(),
            Self::Json(texts) => texts.push_null(),
            Self::Collection(collection) => collection.push_null(),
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
            Self::Json(texts) => texts.truncate(rows),
            Self::Collection(collection) => collection.truncate(rows),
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
            Self::Json(texts) => json_column(texts.finish().as_string().clone()),
            Self::Collection(collection) => collection.finish(),
            Self::Struct(node) => {
                let (columns, nulls) = (node.object.finish(), node.nulls.finish(rows));
                let array =
                    StructArray::try_new_with_length(node.fields.clone(), columns, nulls, rows);
                Arc::new(array.expect("each field has one value per row"))
            }
        }
    }
}

fn read_json<'a>(texts: &mut Column, text: &'a [u8]) -> Outcome<'a> {
    let rest = skip(text)?;
    let value = compact(&text[..text.len() - rest.len()]);
    texts.push_text(&value).map_err(|problem| Fault::misfit(text, problem))?;
    Ok(rest)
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

/// Fails unless only whitespace follows a value.
#[inline]
pub(super) fn require_end(rest: &[u8]) -> Result<(), Fault> {
    match skip_whitespace(rest) {
        [] => Ok(()),
        rest => Err(Fault::trailing(rest)),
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
