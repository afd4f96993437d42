//! What a writer wrote, as a reader's schema has it: Avro's schema resolution.
//!
//! Promotion is left out, as every value is converted to the type of its column anyway.

use std::cell::Cell;

use serde_json::Value as Json;

use super::read::decimal;
use super::schema::{Field, Schema, Type};
use crate::value::{MAX_DEPTH, Members, Misfit, Value};

/// A default takes in those of its fields, which could go on without end.
const MAX_DEFAULT_VALUES: usize = 1000;

impl Schema {
    pub(super) fn resolve<'a>(
        &'a self,
        value: Value<'a>,
        kind: &'a Type,
    ) -> Result<Value<'a>, Misfit> {
        match (kind.without_null(), value) {
            (_, Value::Null) if kind.is_nullable() => Ok(Value::Null),
            (_, Value::Null) => Err(Misfit::new("it is null, which `avro.schema` does not allow")),
            (Type::Record(index), record) => {
                let mut members = Members::of(record)?;
                let entries = self.records[*index].fields.iter().map(|field| {
                    let mut names = [&field.name].into_iter().chain(&field.aliases);
                    let value = match names.find_map(|name| members.take_exactly(name)) {
                        Some(value) => self.resolve(value, &field.kind),
                        None => self.default_of(field),
                    };
                    Ok((Value::text(&field.name), value.map_err(|m| m.within(&field.name))?))
                });
                entries.collect::<Result<_, _>>().map(Value::Entries)
            }
            (Type::Array(item), Value::List(items)) => {
                let items = items.into_iter().map(|value| self.resolve(value, item));
                items.collect::<Result<_, _>>().map(Value::List)
            }
            (Type::Map(kind), Value::Entries(entries)) => {
                let entries =
                    entries.into_iter().map(|(k, value)| Ok((k, self.resolve(value, kind)?)));
                entries.collect::<Result<_, _>>().map(Value::Entries)
            }
            (Type::Enum { symbols, default }, Value::Text(symbol))
                if !symbols.iter().any(|known| *known == symbol) =>
            {
                let unknown = || Value::Text(symbol).is_not("a symbol of the enum");
                default.as_ref().map(Value::text).ok_or_else(unknown)
            }
            (_, value) => Ok(value),
        }
    }

    /// What stands in for a field that a record lacks.
    pub(super) fn default_of<'a>(&'a self, field: &'a Field) -> Result<Value<'a>, Misfit> {
        match &field.default {
            Some(json) => (self.literal(json, &field.kind, 0, &Cell::new(MAX_DEFAULT_VALUES)))
                .ok_or_else(|| {
                    Misfit::new(format!("the default {json} is not of the field's type"))
                }),
            None => Err(Misfit::new("it is missing, and has no default in `avro.schema`")),
        }
    }

    fn literal<'a>(
        &'a self,
        json: &'a Json,
        kind: &'a Type,
        depth: usize,
        values_left: &Cell<usize>,
    ) -> Option<Value<'a>> {
        values_left.set(values_left.get().checked_sub(1)?);
        let inner = |json, kind| {
            (depth < MAX_DEPTH).then(|| self.literal(json, kind, depth + 1, values_left))?
        };
        let bytes =
            || json.as_str()?.chars().map(|c| c.try_into().ok()).collect::<Option<Vec<u8>>>();
        Some(match kind {
            Type::Null => json.is_null().then_some(Value::Null)?,
            Type::Boolean => Value::Boolean(json.as_bool()?),
            Type::Int | Type::Long => Value::Integer(json.as_i64()?.into()),
            Type::Float | Type::Double => {
                Value::Double(json.as_f64().or_else(|| json.as_str()?.parse().ok())?)
            }
            Type::String | Type::Enum { .. } => Value::text(json.as_str()?),
            Type::Bytes(_) => Value::Bytes(bytes()?.into()),
            Type::Decimal { scale, .. } => decimal(&bytes()?, *scale),
            Type::Date => Value::Date(json.as_i64()?.try_into().ok()?),
            Type::Timestamp { nanos_per_tick } => {
                Value::Timestamp(i128::from(json.as_i64()?) * nanos_per_tick)
            }
            Type::Array(item) => {
                let items = json.as_array()?.iter().map(|json| inner(json, item));
                Value::List(items.collect::<Option<_>>()?)
            }
            Type::Map(kind) => {
                let entries = json.as_object()?.iter();
                let entries =
                    entries.map(|(key, json)| Some((Value::text(key), inner(json, kind)?)));
                Value::Entries(entries.collect::<Option<_>>()?)
            }
            Type::Union(branches) => branches.iter().find_map(|branch| inner(json, branch))?,
            Type::Record(index) => {
                let object = json.as_object()?;
                let entries = self.records[*index].fields.iter().map(|field| {
                    let json = object.get(&field.name).or(field.default.as_ref())?;
                    Some((Value::text(&field.name), inner(json, &field.kind)?))
                });
                Value::Entries(entries.collect::<Option<_>>()?)
            }
        })
    }
}
