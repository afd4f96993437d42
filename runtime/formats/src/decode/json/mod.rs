//! JSON straight into Arrow buffers, directed by the schema.
//!
//! Records from one producer differ only in their values. So each object remembers the bytes that
//! lay between the values of the last one (its [`shape::Shape`]), and while the next object has the
//! same bytes there, a comparison replaces the parsing and lookup of every key.

mod block;
mod fault;
mod framing;
mod node;
mod object;
mod shape;
mod simple;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;

use self::fault::Fault;
pub(super) use self::framing::Objects;
use self::node::{Node, skip_whitespace};
use self::object::Object;
use super::problem::excerpt;
use super::{RowReader, without_mark};
use crate::{Format, FormatError};

pub(super) fn check(schema: &Schema) -> Result<(), FormatError> {
    match schema.fields().iter().find(|field| Node::new(field).is_none()) {
        Some(field) => Err(FormatError::unsupported(
            &Format::Json,
            field,
            "declare it as a nullable string and cast it",
        )),
        None => Ok(()),
    }
}

/// Reads one object from each record.
pub(super) struct Reader(Object);

impl Reader {
    pub fn new(schema: &Schema, used: &[usize]) -> Self {
        Self(Object::new(schema.fields(), used).expect("the schema was checked"))
    }
}

impl RowReader for Reader {
    fn push(&mut self, record: &[u8]) -> Result<(), String> {
        let record = without_mark(record);
        let text = skip_whitespace(record);
        if !text.starts_with(b"{") {
            return Err(match text {
                [] => "the record is empty, but must be a JSON object".to_owned(),
                _ => format!("`{}` is not a JSON object", excerpt(text)),
            });
        }
        let rows = self.0.len();
        let outcome = self.0.read(text).and_then(|rest| match skip_whitespace(rest) {
            [] => Ok(()),
            rest => Err(Fault::trailing(rest)),
        });
        outcome.map_err(|fault| {
            self.0.truncate(rows);
            fault.explain(record)
        })
    }

    fn finish(&mut self) -> Vec<ArrayRef> {
        self.0.finish()
    }
}
