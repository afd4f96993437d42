//! Messages of one Avro datum each.

use super::read::{Cursor, malformed};
use super::schema::{Schema, Type};
use super::{AvroSchema, Resolver};
use crate::decode::BatchReader;
use crate::registry::{Definition, Language, Registry, Writers};
use crate::value::{Misfit, Table, Value};
use crate::{Decoded, Decoding, FormatError, Records};

pub(crate) struct MessageReader {
    decoding: Decoding,
    resolver: Resolver,
    /// Absent if messages have no header, and were written with the reader's schema.
    writers: Option<Writers<Schema>>,
}

impl MessageReader {
    pub fn new(
        decoding: &Decoding,
        schema: Option<&AvroSchema>,
        registry: Option<&Registry>,
    ) -> Self {
        let compile = |definition: &Definition| {
            let references = definition.all_imports().into_iter().map(|(_, import)| &*import.text);
            Schema::parse(&definition.text, references)
        };
        Self {
            decoding: decoding.clone(),
            resolver: Resolver::new(schema, decoding.schema.fields()),
            writers: registry.map(|registry| Writers::new(registry, Language::Avro, compile)),
        }
    }

    fn record<'a>(&'a self, message: &'a [u8]) -> Result<Value<'a>, Misfit> {
        let (writer, body) = match (&self.writers, &self.resolver.reader) {
            (Some(writers), _) => writers.open(message)?,
            (None, Some(reader)) => (&*reader.parsed, message),
            (None, None) => return Err(Misfit::new("Avro messages need a schema or a registry")),
        };
        let datum = match (&writer.root, &self.writers) {
            (Type::Bytes(None), Some(_)) => Value::Bytes(body.into()),
            (_, Some(_)) => whole_datum(writer, body)?,
            (_, None) => whole_datum(writer, body).map_err(|misfit| match message {
                [0, 0, _, _, _, ..] => Misfit::new(format!(
                    "{misfit}; if they start with the id of a schema, set `avro.registry`"
                )),
                _ => misfit,
            })?,
        };
        self.resolver.record(datum, writer)
    }
}

fn whole_datum<'a>(schema: &'a Schema, bytes: &'a [u8]) -> Result<Value<'a>, Misfit> {
    let mut cursor = Cursor::new(schema, bytes);
    let datum = cursor.datum()?;
    if cursor.remaining() == 0 { Ok(datum) } else { Err(malformed("some are left over")) }
}

impl BatchReader for MessageReader {
    fn decode(&mut self, records: &Records) -> Result<Decoded, FormatError> {
        if let Some(writers) = &mut self.writers {
            writers.fetch_for(records)?;
        }
        Table::of_messages(&self.decoding, records, |message| self.record(message))
    }
}
