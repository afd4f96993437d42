//! The format Avro.
//!
//! Records are read and written one by one, and not by `arrow-avro`, which cannot take back a
//! record that fails halfway, or bound what a few hostile bytes make it allocate.

mod block;
mod columns;
mod container;
mod messages;
mod read;
mod resolve;
mod schema;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields};

pub(crate) use self::block::ContainerWriter;
pub(crate) use self::container::ContainerReader;
pub(crate) use self::messages::MessageReader;
pub(crate) use self::read::{decimal as read_decimal, long as read_long};
use self::schema::{Schema, Type};
pub(crate) use self::write::{decimal_bytes, long as write_long};
use crate::FormatError;
use crate::registry::{Definition, Language};
use crate::value::{Misfit, Value};

/// A checked Avro schema.
#[derive(Clone, Debug, PartialEq)]
pub struct AvroSchema {
    text: Arc<str>,
    parsed: Arc<Schema>,
}

impl AvroSchema {
    /// The schema that `text` gives in Avro's JSON notation.
    pub fn parse(text: &str) -> Result<Self, FormatError> {
        let invalid = |reason| FormatError::Schema(format!("invalid Avro schema: {reason}"));
        let parsed = Schema::parse(text, []).map_err(invalid)?;
        let fields = parsed.records.iter().flat_map(|record| &record.fields);
        for field in fields.filter(|field| field.default.is_some()) {
            let default = parsed.default_of(field);
            default.map_err(|misfit| invalid(format!("field `{}`: {misfit}", field.name)))?;
        }
        Ok(Self { text: text.trim().into(), parsed: parsed.into() })
    }

    /// A schema for values of `data_type`.
    pub(crate) fn derive(data_type: &DataType) -> Result<Self, FormatError> {
        let json = columns::to_schema(data_type, "millrace.Row").map_err(FormatError::Schema)?;
        Self::parse(&json.to_string())
    }

    /// The fields of its record, or else the one column `value`.
    pub(crate) fn columns(&self) -> Fields {
        columns::of_schema(&self.parsed)
    }

    /// Whether all that it describes is one kind of record.
    pub(crate) fn is_record(&self) -> bool {
        self.parsed.fields().is_some()
    }

    /// Whether it describes a single value, and no record at all.
    pub(crate) fn is_bare(&self) -> bool {
        self.parsed.is_bare()
    }

    /// The fields that a row has to fill.
    pub(crate) fn required(&self) -> Vec<String> {
        let fields = self.parsed.fields().unwrap_or_default().iter();
        let fields = fields.filter(|field| field.default.is_none() && !field.kind.is_nullable());
        fields.map(|field| field.name.clone()).collect()
    }

    pub(crate) fn definition(&self) -> Definition {
        Definition { language: Language::Avro, text: self.text.to_string(), imports: Vec::new() }
    }

    /// Appends a datum. Behind Confluent's header, bare bytes go without their length.
    pub(crate) fn write<'a>(
        &'a self,
        value: Value<'a>,
        has_header: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        match &self.parsed.root {
            Type::Bytes(None) if has_header => value.into_bytes().map(|bytes| out.extend(&*bytes)),
            root => self.parsed.write(value, root, out),
        }
    }
}

impl Schema {
    fn is_bare(&self) -> bool {
        !self.root.branches().iter().any(|branch| matches!(branch, Type::Record(_)))
    }
}

/// Turns what any writer wrote into the record that a source expects.
struct Resolver {
    reader: Option<AvroSchema>,
    /// The name for a datum that is not a record.
    only_column: String,
}

impl Resolver {
    fn new(reader: Option<&AvroSchema>, declared: &Fields) -> Self {
        let only_column = match &declared[..] {
            [only] => only.name(),
            _ => columns::ONLY_COLUMN,
        };
        Self { reader: reader.cloned(), only_column: only_column.to_owned() }
    }

    fn record<'a>(&'a self, mut datum: Value<'a>, writer: &Schema) -> Result<Value<'a>, Misfit> {
        let reader = self.reader.as_ref().map(|reader| &*reader.parsed);
        if let Some(reader) = reader.filter(|reader| !std::ptr::eq(*reader, writer)) {
            datum = reader.resolve(datum, &reader.root)?;
        }
        if reader.unwrap_or(writer).is_bare() {
            datum = Value::Entries(vec![(Value::text(&self.only_column), datum)]);
        }
        Ok(datum)
    }
}
