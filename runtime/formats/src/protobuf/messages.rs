//! Records of one Protobuf message each.

use prost_reflect::MessageDescriptor;

use super::ProtoSchema;
use super::schema::Compiled;
use crate::avro::read_long;
use crate::decode::BatchReader;
use crate::registry::{Definition, Language, Registry, Writers};
use crate::value::{Misfit, Table, Value};
use crate::{Decoded, Decoding, FormatError, Records};

pub(crate) struct MessageReader {
    decoding: Decoding,
    reader: Option<ProtoSchema>,
    /// Absent if messages have no header.
    writers: Option<Writers<Writer>>,
}

/// A registered file.
struct Writer {
    compiled: Compiled,
    messages: Vec<(Vec<i64>, MessageDescriptor)>,
}

impl Writer {
    fn new(definition: &Definition) -> Result<Self, String> {
        let compiled = Compiled::registered(definition)?;
        Ok(Self { messages: compiled.messages(), compiled })
    }

    /// Takes the indexes that tell which of the file's messages follows.
    fn take_kind(&self, body: &mut &[u8]) -> Option<&MessageDescriptor> {
        let indexes = match read_long(body)? {
            0 => vec![0],
            count => (0..count).map(|_| read_long(body)).collect::<Option<_>>()?,
        };
        self.messages.iter().find(|(own, _)| *own == indexes).map(|(_, kind)| kind)
    }
}

impl MessageReader {
    pub fn new(
        decoding: &Decoding,
        schema: Option<&ProtoSchema>,
        registry: Option<&Registry>,
    ) -> Self {
        let writers =
            registry.map(|registry| Writers::new(registry, Language::Protobuf, Writer::new));
        Self { decoding: decoding.clone(), reader: schema.cloned(), writers }
    }

    fn record(&self, message: &[u8]) -> Result<Value<'_>, Misfit> {
        let Some(writers) = &self.writers else {
            return match (&self.reader, message) {
                (Some(_), [0, ..]) => Err(Misfit::new(
                    "no Protobuf message starts with a zero; \
                     if the id of a schema follows, set `protobuf.registry`",
                )),
                (Some(reader), _) => reader.compiled.read(&reader.message, message),
                (None, _) => Err(Misfit::new("Protobuf needs a schema or a registry")),
            };
        };
        let (writer, mut body) = writers.open(message)?;
        let kind = (writer.take_kind(&mut body))
            .ok_or_else(|| Misfit::new("the header names no message of its schema"))?;
        match &self.reader {
            None => writer.compiled.read(kind, body),
            Some(reader) if reader.message.name() == kind.name() => {
                reader.compiled.read(&reader.message, body)
            }
            Some(reader) => Err(Misfit::new(format!(
                "the message is a `{}`, not a `{}`",
                kind.full_name(),
                reader.message.full_name()
            ))),
        }
    }
}

impl BatchReader for MessageReader {
    fn decode(&mut self, records: &Records) -> Result<Decoded, FormatError> {
        if let Some(writers) = &mut self.writers {
            writers.fetch_for(records)?;
        }
        Table::of_messages(&self.decoding, records, |message| self.record(message))
    }
}
