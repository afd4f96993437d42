//! Values to Protobuf messages.

use prost_reflect::Value as Proto;
use prost_reflect::{Cardinality, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};

use super::columns::WellKnown;
use super::schema::Compiled;
use crate::avro::decimal_bytes;
use crate::value::{Members, Misfit, NANOS_PER_SECOND, Value};

impl Compiled {
    /// The message for a record. A field that is null or missing is not set.
    pub(super) fn message(
        &self,
        kind: &MessageDescriptor,
        record: Value,
    ) -> Result<DynamicMessage, Misfit> {
        let (mut message, mut members) = (DynamicMessage::new(kind.clone()), Members::of(record)?);
        let fields = self.fields(kind);
        for field in fields {
            let member = members.take(field.name(), fields.iter().map(FieldDescriptor::name));
            self.set(&mut message, field, member.unwrap_or_default())
                .map_err(|misfit| misfit.within(field.name()))?;
        }
        members.finish().map(|()| message)
    }

    fn set(
        &self,
        message: &mut DynamicMessage,
        field: &FieldDescriptor,
        value: Value,
    ) -> Result<(), Misfit> {
        if value.is_null() {
            return match field.cardinality() {
                Cardinality::Required => Err(Misfit::new("it is null, but the field is required")),
                _ => Ok(()),
            };
        }
        if let Some(oneof) = field.containing_oneof()
            && let Some(rival) = oneof.fields().find(|rival| message.has_field(rival))
        {
            let (rival, oneof) = (rival.name(), oneof.name());
            return Err(Misfit::new(format!("`{rival}` has a value too, in the oneof `{oneof}`")));
        }
        let proto = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let parts = self.fields(&entry);
                let entries = value.into_entries()?.into_iter().map(|(key, value)| {
                    let key = self.single(&parts[0].kind(), key)?.into_map_key();
                    Ok((key.expect("keys are scalars"), self.single(&parts[1].kind(), value)?))
                });
                Proto::Map(entries.collect::<Result<_, _>>()?)
            }
            kind if field.is_list() => {
                let items = value.into_items()?.into_iter().map(|item| self.single(&kind, item));
                Proto::List(items.collect::<Result<_, _>>()?)
            }
            Kind::Message(kind) if WellKnown::of(&kind) == Some(WellKnown::JsonValue) => {
                Proto::Message(self.inner_message(&kind, value.unpacked())?)
            }
            kind => self.single(&kind, value)?,
        };
        message.set_field(field, proto);
        Ok(())
    }

    fn single(&self, kind: &Kind, value: Value) -> Result<Proto, Misfit> {
        Ok(match kind {
            Kind::Bool => Proto::Bool(value.boolean()?),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(value.integer()?),
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Proto::I64(value.integer()?),
            Kind::Uint32 | Kind::Fixed32 => Proto::U32(value.integer()?),
            Kind::Uint64 | Kind::Fixed64 => Proto::U64(value.integer()?),
            Kind::Float => Proto::F32(value.single()?),
            Kind::Double => Proto::F64(value.double()?),
            Kind::String => Proto::String(value.into_text()?.into_owned()),
            Kind::Bytes => Proto::Bytes(value.into_bytes()?.into_owned().into()),
            Kind::Enum(symbols) => Proto::EnumNumber(match &value {
                Value::Text(name) if let Some(symbol) = symbols.get_value_by_name(name) => {
                    symbol.number()
                }
                number => number.integer().map_err(|_| number.is_not("a symbol of the enum"))?,
            }),
            Kind::Message(kind) => Proto::Message(self.inner_message(kind, value)?),
        })
    }

    fn inner_message(
        &self,
        kind: &MessageDescriptor,
        value: Value,
    ) -> Result<DynamicMessage, Misfit> {
        let Some(well_known) = WellKnown::of(kind) else { return self.message(kind, value) };
        let parts = match well_known {
            WellKnown::Timestamp => {
                let nanos = value.timestamp()?;
                let (seconds, rest) =
                    (nanos.div_euclid(NANOS_PER_SECOND), nanos.rem_euclid(NANOS_PER_SECOND));
                vec![(0, Value::Integer(seconds)), (1, Value::Integer(rest))]
            }
            WellKnown::Decimal => {
                let text = value.to_string();
                let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len().min(38));
                let digits = decimal_bytes(value.decimal(38, scale as i8)?);
                vec![(0, Value::Bytes(digits.into())), (2, Value::Integer(scale as i128))]
            }
            WellKnown::Wrapper | WellKnown::JsonContainer if value.is_null() => {
                return Err(value.is_not(format_args!("a `{}`", kind.name())));
            }
            WellKnown::Wrapper | WellKnown::JsonContainer => vec![(0, value)],
            WellKnown::JsonValue => vec![match value {
                Value::Null => (0, Value::Integer(0)),
                Value::Integer(_) | Value::Single(_) | Value::Double(_) | Value::Decimal(..) => {
                    (1, value)
                }
                Value::Date(_) | Value::Timestamp(_) | Value::Text(_) | Value::Bytes(_) => {
                    (2, value)
                }
                Value::Boolean(_) => (3, value),
                Value::Entries(_) => (4, value),
                Value::List(_) => (5, value),
            }],
        };
        let mut message = DynamicMessage::new(kind.clone());
        for (index, part) in parts {
            let field = self.fields(kind).get(index);
            let field =
                field.ok_or_else(|| Misfit::new(format!("`{}` is redefined", kind.name())))?;
            self.set(&mut message, field, part)?;
        }
        Ok(message)
    }
}
