//! The format Protobuf, with schemas that are known only at run time.

mod columns;
mod messages;
mod read;
mod schema;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::Fields;
use prost::Message;
use prost_reflect::{Cardinality, MessageDescriptor};

pub(crate) use self::messages::MessageReader;
use self::schema::Compiled;
use crate::registry::Definition;
use crate::value::{Misfit, Value};
use crate::{FormatError, avro};

/// A checked `.proto` file, and the message in it that rows stand for.
#[derive(Clone, Debug, PartialEq)]
pub struct ProtoSchema {
    compiled: Arc<Compiled>,
    definition: Arc<Definition>,
    message: MessageDescriptor,
    /// The way to `message` in its file.
    indexes: Vec<i64>,
}

impl ProtoSchema {
    /// The message of `text` that has this name or full name, or else its first. `imports` has
    /// the text of each file that is imported, apart from the standard ones.
    pub fn parse(
        text: &str,
        imports: &BTreeMap<String, String>,
        name: Option<&str>,
    ) -> Result<Self, FormatError> {
        let compiled = Compiled::new(text, imports.clone())
            .map_err(|reason| FormatError::Schema(format!("invalid Protobuf schema: {reason}")))?;
        let all = compiled.messages();
        let is_named = |message: &MessageDescriptor| {
            name.is_none_or(|name| {
                format!(".{}", message.full_name()).ends_with(&format!(".{name}"))
            })
        };
        let mut named = all.iter().filter(|(_, message)| is_named(message));
        let (indexes, message) = match (named.next(), name.and(named.next())) {
            (Some(only), None) => only.clone(),
            _ => {
                let names = Vec::from_iter(all.iter().map(|(_, message)| message.full_name()));
                return Err(FormatError::Schema(match &names[..] {
                    [] => "the Protobuf schema declares no message".to_owned(),
                    _ => format!("`message` must name one of `{}`", names.join("`, `")),
                }));
            }
        };
        let definition = compiled.definition(text, imports).into();
        Ok(Self { compiled: compiled.into(), definition, message, indexes })
    }

    pub(crate) fn columns(&self) -> Fields {
        self.compiled.columns(&self.message)
    }

    /// The fields that a row has to fill.
    pub(crate) fn required(&self) -> Vec<String> {
        let fields = self.message.fields().filter(|f| f.cardinality() == Cardinality::Required);
        fields.map(|field| field.name().to_owned()).collect()
    }

    pub(crate) fn definition(&self) -> Definition {
        Definition::clone(&self.definition)
    }

    /// Appends a message. Behind Confluent's header, its indexes come first.
    pub(crate) fn write(
        &self,
        record: Value,
        has_header: bool,
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        let message = self.compiled.message(&self.message, record)?;
        if has_header {
            // The first message, which is the usual one, is written as no indexes at all.
            let indexes = if self.indexes == [0] { &[] } else { &self.indexes[..] };
            avro::write_long(indexes.len() as i64, out);
            indexes.iter().for_each(|index| avro::write_long(*index, out));
        }
        message.encode(out).expect("a vector grows");
        Ok(())
    }
}
