//! Values to Avro's binary encoding.

use super::schema::{Field, Schema, Type};
use crate::value::{Members, Misfit, Value};

impl Schema {
    /// Appends `value` as a `kind`. After a failure, part of it may be in `out`.
    pub(super) fn write<'a>(
        &'a self,
        value: Value<'a>,
        kind: &Type,
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        match kind {
            _ if value.is_null() && !kind.is_nullable() => {
                return Err(Misfit::new("it is null, which the Avro schema does not allow"));
            }
            Type::Null if value.is_null() => {}
            Type::Null => return Err(value.is_not("null")),
            Type::Boolean => out.push(value.boolean()?.into()),
            Type::Int => long(value.integer::<i32>()?.into(), out),
            Type::Long => long(value.integer()?, out),
            Type::Float => out.extend(value.single()?.to_le_bytes()),
            Type::Double => out.extend(value.double()?.to_le_bytes()),
            Type::String => bytes(value.into_text()?.as_bytes(), out),
            Type::Bytes(None) => bytes(&value.into_bytes()?, out),
            Type::Bytes(Some(size)) => match value.into_bytes()? {
                fixed if fixed.len() == *size => out.extend_from_slice(&fixed),
                other => return Err(Value::Bytes(other).is_not(format_args!("{size} bytes long"))),
            },
            &Type::Decimal { size, precision, scale } => {
                let digits = value.decimal(precision, scale)?;
                decimal(digits, size, out).ok_or_else(|| value.out_of_range())?;
            }
            Type::Date => long(value.date()?.into(), out),
            Type::Timestamp { nanos_per_tick } => {
                let ticks = value.timestamp()?.div_euclid(*nanos_per_tick);
                long(ticks.try_into().map_err(|_| value.out_of_range())?, out);
            }
            Type::Enum { symbols, .. } => {
                let symbol = value.into_text()?;
                let index = symbols.iter().position(|known| *known == symbol);
                let index = index.ok_or_else(|| Value::Text(symbol).is_not("a symbol of the enum"));
                long(index? as i64, out);
            }
            Type::Array(item) => {
                block(value.into_items()?, out, |value, out| self.write(value, item, out))?;
            }
            Type::Map(kind) => block(value.into_entries()?, out, |(key, value), out| {
                bytes(key.into_text()?.as_bytes(), out);
                self.write(value, kind, out)
            })?,
            Type::Union(branches) => self.write_union(value, branches, out)?,
            Type::Record(index) => {
                let mut members = Members::of(value)?;
                let fields = &self.records[*index].fields;
                for field in fields {
                    let member = members.take(&field.name, fields.iter().map(|it| &*it.name));
                    self.write_field(member, field, out)
                        .map_err(|misfit| misfit.within(&field.name))?;
                }
                members.finish()?;
            }
        }
        Ok(())
    }

    fn write_field<'a>(
        &'a self,
        value: Option<Value<'a>>,
        field: &'a Field,
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        let value = match value {
            None if field.default.is_some() => self.default_of(field)?,
            value => value.unwrap_or_default(),
        };
        self.write(value, &field.kind, out)
    }

    fn write_union<'a>(
        &'a self,
        mut value: Value<'a>,
        branches: &[Type],
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        let made_for = |value: &Value| branches.iter().position(|b| self.is_made_for(b, value));
        let index = match branches {
            [Type::Null, _] if !value.is_null() => Some(1),
            [_, Type::Null] if !value.is_null() => Some(0),
            _ => made_for(&value).or_else(|| {
                value = std::mem::take(&mut value).unpacked();
                made_for(&value).or_else(|| self.first_to_take(&value, branches))
            }),
        };
        let index = index.ok_or_else(|| value.is_not("of any type in the union"))?;
        long(index as i64, out);
        self.write(value, &branches[index], out)
    }

    /// Whether `kind` holds `value` as it is.
    fn is_made_for(&self, kind: &Type, value: &Value) -> bool {
        match (kind, value) {
            (Type::Int, Value::Integer(number)) => i32::try_from(*number).is_ok(),
            (Type::Enum { symbols, .. }, Value::Text(text)) => symbols.iter().any(|s| s == text),
            (Type::Bytes(size), Value::Bytes(bytes)) => size.is_none_or(|size| size == bytes.len()),
            (Type::Record(index), Value::Entries(entries)) => entries.iter().all(|(key, value)| {
                let mut fields = self.records[*index].fields.iter();
                value.is_null() || fields.any(|field| *key == Value::text(&field.name))
            }),
            (Type::Null, Value::Null)
            | (Type::Boolean, Value::Boolean(_))
            | (Type::Long, Value::Integer(_))
            | (Type::Float, Value::Single(_))
            | (Type::Double, Value::Double(_))
            | (Type::Decimal { .. }, Value::Decimal(..))
            | (Type::Date, Value::Date(_))
            | (Type::Timestamp { .. }, Value::Timestamp(_))
            | (Type::String, Value::Text(_))
            | (Type::Array(_), Value::List(_))
            | (Type::Map(_), Value::Entries(_)) => true,
            _ => false,
        }
    }

    /// The first branch to which a scalar can be converted.
    fn first_to_take(&self, value: &Value, branches: &[Type]) -> Option<usize> {
        let is_scalar = !matches!(value, Value::List(_) | Value::Entries(_));
        let takes =
            |branch| is_scalar && self.write(value.clone(), branch, &mut Vec::new()).is_ok();
        branches.iter().position(takes)
    }
}

/// Appends a zigzag varint.
pub(crate) fn long(value: i64, out: &mut Vec<u8>) {
    prost::encoding::encode_varint(((value << 1) ^ (value >> 63)) as u64, out);
}

pub(super) fn bytes(bytes: &[u8], out: &mut Vec<u8>) {
    long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

fn block<T>(
    items: Vec<T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>) -> Result<(), Misfit>,
) -> Result<(), Misfit> {
    if !items.is_empty() {
        long(items.len() as i64, out);
        items.into_iter().try_for_each(|item| write(item, out))?;
    }
    long(0, out);
    Ok(())
}

/// The shortest big-endian two's complement.
pub(crate) fn decimal_bytes(digits: i128) -> Vec<u8> {
    let spare_bits = (digits ^ (digits >> 127)).leading_zeros() as usize - 1;
    digits.to_be_bytes()[spare_bits / 8..].to_vec()
}

/// Appends a decimal, unless it needs more than `size` bytes.
fn decimal(digits: i128, size: Option<usize>, out: &mut Vec<u8>) -> Option<()> {
    let needed = decimal_bytes(digits);
    match size {
        None => bytes(&needed, out),
        Some(size) => {
            let sign = if digits < 0 { u8::MAX } else { 0 };
            out.extend(std::iter::repeat_n(sign, size.checked_sub(needed.len())?).chain(needed));
        }
    }
    Some(())
}
