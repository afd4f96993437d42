//! Avro's binary encoding to values.

use super::schema::{Schema, Type};
use crate::value::{MAX_DEPTH, Misfit, Value, utf8_or_bytes};

/// Nulls and empty records take no bytes, so a few bytes could ask for any number of values.
const MAX_VALUES_PER_BYTE: usize = 16;
const SPARE_VALUES: usize = 1024;

/// Bytes that hold one datum after another.
pub(super) struct Cursor<'a> {
    schema: &'a Schema,
    rest: &'a [u8],
    values_left: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(schema: &'a Schema, bytes: &'a [u8]) -> Self {
        Self { schema, rest: bytes, values_left: bytes.len() * MAX_VALUES_PER_BYTE }
    }

    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    /// The next datum. After a failure, nothing tells where the one behind it starts.
    pub fn datum(&mut self) -> Result<Value<'a>, Misfit> {
        self.values_left += SPARE_VALUES;
        self.value(&self.schema.root, 0)
    }

    fn value(&mut self, kind: &'a Type, depth: usize) -> Result<Value<'a>, Misfit> {
        if depth > MAX_DEPTH {
            return Err(Misfit::new(format!("values are nested more than {MAX_DEPTH} deep")));
        }
        self.values_left = self.values_left.checked_sub(1).ok_or_else(|| {
            Misfit::new(format!("there are more than {MAX_VALUES_PER_BYTE} values for each byte"))
        })?;
        Ok(match kind {
            Type::Null => Value::Null,
            Type::Boolean => match self.array()? {
                [byte @ (0 | 1)] => Value::Boolean(byte == 1),
                _ => return Err(malformed("a boolean is neither 0 nor 1")),
            },
            Type::Int => Value::Integer(self.int()?.into()),
            Type::Long => Value::Integer(self.long()?.into()),
            Type::Float => Value::Single(f32::from_le_bytes(self.array()?)),
            Type::Double => Value::Double(f64::from_le_bytes(self.array()?)),
            Type::String => utf8_or_bytes(self.bytes(None)?),
            Type::Bytes(size) => Value::Bytes(self.bytes(*size)?.into()),
            Type::Decimal { size, scale, .. } => decimal(self.bytes(*size)?, *scale),
            Type::Date => Value::Date(self.int()?),
            Type::Timestamp { nanos_per_tick } => {
                Value::Timestamp(i128::from(self.long()?) * nanos_per_tick)
            }
            Type::Enum { symbols, .. } => Value::text(self.choice(symbols)?),
            Type::Array(item) => Value::List(self.blocks(|this| this.value(item, depth + 1))?),
            Type::Map(value) => Value::Entries(self.blocks(|this| {
                Ok((utf8_or_bytes(this.bytes(None)?), this.value(value, depth + 1)?))
            })?),
            Type::Union(branches) => {
                let branch = self.choice(branches)?;
                self.value(branch, depth)?
            }
            Type::Record(index) => {
                let fields = &self.schema.records[*index].fields;
                let mut entries = Vec::with_capacity(fields.len());
                for field in fields {
                    entries.push((Value::text(&field.name), self.value(&field.kind, depth + 1)?));
                }
                Value::Entries(entries)
            }
        })
    }

    fn blocks<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Result<T, Misfit>,
    ) -> Result<Vec<T>, Misfit> {
        let mut items = Vec::new();
        loop {
            let count = self.long()?;
            match count {
                0 => return Ok(items),
                // The block's size in bytes follows, for readers that skip it.
                ..0 => drop(self.long()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                items.push(item(self)?);
            }
        }
    }

    fn choice<T>(&mut self, choices: &'a [T]) -> Result<&'a T, Misfit> {
        let index = usize::try_from(self.long()?).ok();
        (index.and_then(|index| choices.get(index)))
            .ok_or_else(|| malformed("a union or an enum has no such choice"))
    }

    fn long(&mut self) -> Result<i64, Misfit> {
        long(&mut self.rest).ok_or_else(|| malformed("a number is cut off or too long"))
    }

    fn int(&mut self) -> Result<i32, Misfit> {
        self.long()?.try_into().map_err(|_| malformed("an int has more than 32 bits"))
    }

    fn bytes(&mut self, size: Option<usize>) -> Result<&'a [u8], Misfit> {
        let size = match size {
            Some(size) => size,
            None => self.long()?.try_into().map_err(|_| malformed("a length is negative"))?,
        };
        self.rest.split_off(..size).ok_or_else(|| malformed("they end too soon"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Misfit> {
        Ok(self.bytes(Some(N))?.try_into().expect("so many were taken"))
    }
}

pub(super) fn malformed(how: &str) -> Misfit {
    Misfit::new(format!("the bytes do not follow the Avro schema: {how}"))
}

/// Takes a zigzag varint.
pub(crate) fn long(bytes: &mut &[u8]) -> Option<i64> {
    prost::encoding::decode_varint(bytes).ok().map(unzigzag)
}

pub(super) fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

/// From big-endian two's complement. One that has more than 128 bits becomes a float.
pub(crate) fn decimal<'a>(bytes: &[u8], scale: i8) -> Value<'a> {
    let sign = bytes.first().map_or(0, |first| -i128::from(first >> 7));
    let shift_in = |digits: i128, byte: &u8| Some(digits.checked_mul(256)? + i128::from(*byte));
    match bytes.iter().try_fold(sign, shift_in) {
        Some(digits) => Value::Decimal(digits, scale),
        None => {
            let rough = bytes.iter().fold(sign as f64, |sum, byte| sum * 256.0 + f64::from(*byte));
            Value::Double(rough / 10_f64.powi(scale.into()))
        }
    }
}
