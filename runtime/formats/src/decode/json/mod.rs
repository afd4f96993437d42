//! JSON straight into Arrow buffers, directed by the schema.
//!
//! Records from one producer differ only in their values. So each object remembers the bytes that
//! lay between the values of the last one (its [`shape::Shape`]), and while the next object has the
//! same bytes there, a comparison replaces the parsing and lookup of every key.

mod block;
mod collection;
mod compact;
pub mod documents;
mod fault;
mod framing;
mod node;
mod object;
mod shape;
mod simple;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;

pub(crate) use self::compact::compact;
pub(super) use self::framing::Objects;
pub(super) use self::node::Node;
use self::node::{require_end, skip_whitespace};
use self::object::Object;
use super::problem::excerpt;
use super::{Absentees, RowReader, without_mark};
use crate::{Format, FormatError, Rules, is_whole_record};

pub(super) fn check(schema: &Schema) -> Result<(), FormatError> {
    match schema.fields().iter().find(|field| Node::new(field, &Rules::of(field)).is_none()) {
        Some(field) => Err(FormatError::unsupported(
            &Format::Json,
            field,
            "declare it as a nullable string and cast it",
        )),
        None => Ok(()),
    }
}

/// Reads one value from each record.
pub(super) enum Reader {
    /// An object whose members are the columns.
    Members(Box<Object>, Absentees),
    /// Any value, as the only column.
    Whole { document: Node, is_used: bool },
}

impl Reader {
    pub fn new(schema: &Schema, used: &[usize], absentees: &Absentees) -> Self {
        let rules = |index| Rules::of(schema.field(index));
        let reader = if is_whole_record(schema) {
            Node::new(schema.field(0), &rules(0))
                .map(|document| Self::Whole { document, is_used: !used.is_empty() })
        } else {
            Object::new(schema.fields(), used, rules)
                .map(|object| Self::Members(Box::new(object), absentees.clone()))
        };
        reader.expect("the schema was checked")
    }
}

impl RowReader for Reader {
    fn push(&mut self, record: &[u8]) -> Result<(), String> {
        let record = without_mark(record);
        let text = skip_whitespace(record);
        let outcome = match (self, text) {
            (Self::Members(object, _), [b'{', ..]) => {
                let rows = object.len();
                object.read(text).and_then(require_end).inspect_err(|_| object.truncate(rows))
            }
            (_, []) => return Err("the record is empty, but must be JSON".to_owned()),
            (Self::Members(..), _) => {
                return Err(format!("`{}` is not a JSON object", excerpt(text)));
            }
            (Self::Whole { document, .. }, _) => document.read_all(text),
        };
        outcome.map_err(|fault| fault.explain(record))
    }

    fn finish(&mut self) -> Vec<ArrayRef> {
        match self {
            Self::Members(object, absentees) => {
                absentees.observe(object.len(), || object.sightings());
                object.finish()
            }
            Self::Whole { document, is_used } => {
                is_used.then_some(document.finish()).into_iter().collect()
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Self::Members(_, absentees) = self {
            absentees.conclude();
        }
    }
}
