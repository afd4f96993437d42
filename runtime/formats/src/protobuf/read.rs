//! Protobuf messages to values.

use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor};
use prost_reflect::{ReflectMessage, Value as Proto};

use super::columns::WellKnown;
use super::schema::Compiled;
use crate::avro::read_decimal;
use crate::value::{Misfit, NANOS_PER_SECOND, Value};

impl Compiled {
    pub(super) fn read(&self, kind: &MessageDescriptor, bytes: &[u8]) -> Result<Value<'_>, Misfit> {
        match DynamicMessage::decode(kind.clone(), bytes) {
            Ok(message) => Ok(Value::Entries(self.entries(message))),
            Err(error) => Err(Misfit::new(format!("the bytes are no `{}`: {error}", kind.name()))),
        }
    }

    /// A field that is not set is null if the schema can tell so and gives no default.
    fn entries(&self, mut message: DynamicMessage) -> Vec<(Value<'_>, Value<'_>)> {
        let entries = self.fields(&message.descriptor()).iter().map(|field| {
            let has_default = || {
                !field.supports_presence() || field.field_descriptor_proto().default_value.is_some()
            };
            let proto = (message.take_field(field))
                .or_else(|| has_default().then(|| Proto::default_value_for_field(field)));
            let value = proto.map(|proto| match self.value(proto, field) {
                // The text for a column of the type `json` is JSON, not a string's content.
                text @ Value::Text(_) if holds_json_value(field) => Value::text(text.to_json()),
                value => value,
            });
            (Value::text(field.name()), value.unwrap_or_default())
        });
        entries.collect()
    }

    fn value(&self, proto: Proto, field: &FieldDescriptor) -> Value<'_> {
        match proto {
            Proto::Bool(value) => Value::Boolean(value),
            Proto::I32(value) => Value::Integer(value.into()),
            Proto::I64(value) => Value::Integer(value.into()),
            Proto::U32(value) => Value::Integer(value.into()),
            Proto::U64(value) => Value::Integer(value.into()),
            Proto::F32(value) => Value::Single(value),
            Proto::F64(value) => Value::Double(value),
            Proto::String(text) => Value::text(text),
            Proto::Bytes(bytes) => Value::Bytes(Vec::from(bytes).into()),
            Proto::EnumNumber(number) => {
                match field.kind().as_enum().and_then(|e| e.get_value(number)) {
                    Some(symbol) => Value::text(symbol.name().to_owned()),
                    None => Value::Integer(number.into()),
                }
            }
            Proto::List(items) => {
                Value::List(items.into_iter().map(|item| self.value(item, field)).collect())
            }
            Proto::Map(map) => {
                let Kind::Message(entry) = field.kind() else { unreachable!("maps have entries") };
                let parts = self.fields(&entry);
                let mut entries: Vec<(MapKey, Proto)> = map.into_iter().collect();
                // A hash map's order would differ when the same message is read again.
                entries.sort_by(|(a, _), (b, _)| a.cmp(b));
                let entry = |(key, value): (MapKey, _)| {
                    (self.value(key.into(), &parts[0]), self.value(value, &parts[1]))
                };
                Value::Entries(entries.into_iter().map(entry).collect())
            }
            Proto::Message(message) => self.inner_value(message),
        }
    }

    fn inner_value(&self, message: DynamicMessage) -> Value<'_> {
        let well_known = WellKnown::of(&message.descriptor());
        let mut entries = self.entries(message);
        match (well_known, &mut entries[..]) {
            (
                Some(WellKnown::Timestamp),
                [(_, Value::Integer(seconds)), (_, Value::Integer(nanos))],
            ) => Value::Timestamp(*seconds * NANOS_PER_SECOND + *nanos),
            (Some(WellKnown::Decimal), [(_, Value::Bytes(digits)), _, (_, scale)])
                if let Ok(scale) = scale.integer() =>
            {
                read_decimal(digits, scale)
            }
            (Some(WellKnown::Wrapper | WellKnown::JsonContainer), [(_, only)]) => {
                std::mem::take(only)
            }
            (Some(WellKnown::JsonValue), [_null, others @ ..]) => {
                let mut values = others.iter_mut().map(|(_, value)| std::mem::take(value));
                values.find(|value| !value.is_null()).unwrap_or_default()
            }
            _ => Value::Entries(entries),
        }
    }
}

fn holds_json_value(field: &FieldDescriptor) -> bool {
    field.kind().as_message().and_then(WellKnown::of) == Some(WellKnown::JsonValue)
}
