//! The columns that a Protobuf message stands for.

use arrow::datatypes::{DataType, Field, Fields};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::schema::Compiled;
use crate::value::{Expansion, TIMESTAMP};
use crate::{json_type, map_type};

/// The standard messages that stand for something other than a record.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WellKnown {
    Timestamp,
    Decimal,
    /// A scalar that may be null, as the only field.
    Wrapper,
    /// `Struct` and `ListValue`, whose only field holds a JSON object or array.
    JsonContainer,
    /// `Value`, which has a field for each kind of JSON value.
    JsonValue,
}

impl WellKnown {
    pub fn of(message: &MessageDescriptor) -> Option<Self> {
        match (message.package_name(), message.name()) {
            ("google.protobuf", "Timestamp") => Some(Self::Timestamp),
            ("google.protobuf", "Struct" | "ListValue") => Some(Self::JsonContainer),
            ("google.protobuf", "Value") => Some(Self::JsonValue),
            ("google.protobuf", name) if name.ends_with("Value") && message.fields().len() == 1 => {
                Some(Self::Wrapper)
            }
            ("confluent.type", "Decimal") => Some(Self::Decimal),
            _ => None,
        }
    }
}

impl Compiled {
    pub(super) fn columns(&self, message: &MessageDescriptor) -> Fields {
        self.expand(message, &mut Expansion::new()).unwrap_or_default()
    }

    fn expand(
        &self,
        message: &MessageDescriptor,
        open: &mut Expansion<MessageDescriptor>,
    ) -> Option<Fields> {
        let fields = self.fields(message);
        open.within(message.clone(), fields.len(), |open| {
            fields.iter().map(|f| Field::new(f.name(), self.column_type(f, open), true)).collect()
        })
    }

    fn column_type(
        &self,
        field: &FieldDescriptor,
        open: &mut Expansion<MessageDescriptor>,
    ) -> DataType {
        let single = match field.kind() {
            Kind::Bool => DataType::Boolean,
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => DataType::Int32,
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => DataType::Int64,
            Kind::Uint32 | Kind::Fixed32 => DataType::UInt32,
            Kind::Uint64 | Kind::Fixed64 => DataType::UInt64,
            Kind::Float => DataType::Float32,
            Kind::Double => DataType::Float64,
            Kind::String | Kind::Enum(_) => DataType::Utf8,
            Kind::Bytes => DataType::Binary,
            Kind::Message(message) => {
                let mut part = |index: usize| self.column_type(&self.fields(&message)[index], open);
                match WellKnown::of(&message) {
                    _ if field.is_map() => map_type(part(0), part(1)),
                    Some(WellKnown::Timestamp) => TIMESTAMP,
                    Some(WellKnown::Wrapper) => part(0),
                    // Each value has a scale of its own.
                    Some(WellKnown::Decimal) => DataType::Utf8,
                    Some(WellKnown::JsonContainer | WellKnown::JsonValue) => json_type(),
                    None => self.expand(&message, open).map_or_else(json_type, DataType::Struct),
                }
            }
        };
        if field.is_list() { DataType::new_list(single, true) } else { single }
    }
}
