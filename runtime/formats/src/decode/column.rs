//! Growing columns of scalars. Unlike Arrow's builders, they can take back a failed row.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int64Array,
    StringArray, TimestampNanosecondArray, UInt64Array,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit, ToByteSlice};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::buffers::{ByteStrings, Nulls, take};
use super::problem::Problem;
use super::time_format::TimeFormat;
use super::{number, time};
use crate::Rules;

/// The values so far of one scalar column.
pub(super) struct Column {
    data_type: DataType,
    values: Values,
    nulls: Nulls,
}

enum Values {
    Boolean(Vec<bool>),
    /// Every integer type but `UInt64`, narrowed when the column is finished.
    Integer(Vec<i64>, RangeInclusive<i64>),
    UInt64(Vec<u64>),
    Float32(Vec<f32>),
    Float64(Vec<f64>),
    Decimal {
        values: Vec<i128>,
        precision: u8,
        scale: i8,
    },
    Date(Vec<i64>, Option<Box<TimeFormat>>),
    Timestamp(Vec<i64>, Option<Box<TimeFormat>>),
    Utf8(ByteStrings),
    /// Strings that have rules to keep.
    Restricted(ByteStrings, Box<Rules>),
    Binary(ByteStrings),
}

impl Column {
    /// An empty column, if `data_type` is a scalar that can be decoded.
    pub fn new(data_type: &DataType) -> Option<Self> {
        Self::with_rules(data_type, &Rules::default())
    }

    /// Like [`Self::new`], for values that keep `rules`. Whether null does is for the caller to ask.
    pub fn with_rules(data_type: &DataType, rules: &Rules) -> Option<Self> {
        let format = rules.time_format.as_deref().map(TimeFormat::new).transpose().ok()?;
        let format = format.map(Box::new);
        let integer = |min: i64, max: i64| Values::Integer(Vec::new(), min..=max);
        let values = match *data_type {
            DataType::Boolean => Values::Boolean(Vec::new()),
            DataType::Int8 => integer(i8::MIN.into(), i8::MAX.into()),
            DataType::Int16 => integer(i16::MIN.into(), i16::MAX.into()),
            DataType::Int32 => integer(i32::MIN.into(), i32::MAX.into()),
            DataType::Int64 => integer(i64::MIN, i64::MAX),
            DataType::UInt8 => integer(0, u8::MAX.into()),
            DataType::UInt16 => integer(0, u16::MAX.into()),
            DataType::UInt32 => integer(0, u32::MAX.into()),
            DataType::UInt64 => Values::UInt64(Vec::new()),
            DataType::Float32 => Values::Float32(Vec::new()),
            DataType::Float64 => Values::Float64(Vec::new()),
            DataType::Decimal128(precision, scale) => {
                Values::Decimal { values: Vec::new(), precision, scale }
            }
            DataType::Date32 => Values::Date(Vec::new(), format),
            DataType::Timestamp(TimeUnit::Nanosecond, None) => {
                Values::Timestamp(Vec::new(), format)
            }
            DataType::Utf8 if rules.restricts_text() => {
                Values::Restricted(ByteStrings::default(), Box::new(rules.clone()))
            }
            DataType::Utf8 => Values::Utf8(ByteStrings::default()),
            DataType::Binary => Values::Binary(ByteStrings::default()),
            _ => return None,
        };
        Some(Self { data_type: data_type.clone(), values, nulls: Nulls::default() })
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub fn len(&self) -> usize {
        match &self.values {
            Values::Boolean(values) => values.len(),
            Values::Integer(values, _) | Values::Date(values, _) | Values::Timestamp(values, _) => {
                values.len()
            }
            Values::UInt64(values) => values.len(),
            Values::Float32(values) => values.len(),
            Values::Float64(values) => values.len(),
            Values::Decimal { values, .. } => values.len(),
            Values::Utf8(strings) | Values::Restricted(strings, _) | Values::Binary(strings) => {
                strings.offsets.len()
            }
        }
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.contains(row)
    }

    /// The value of `row` as it is stored.
    pub fn bytes(&self, row: usize) -> &[u8] {
        match &self.values {
            Values::Boolean(values) => {
                if values[row] {
                    &[1]
                } else {
                    &[0]
                }
            }
            Values::Integer(values, _) | Values::Date(values, _) | Values::Timestamp(values, _) => {
                values[row].to_byte_slice()
            }
            Values::UInt64(values) => values[row].to_byte_slice(),
            Values::Float32(values) => values[row].to_byte_slice(),
            Values::Float64(values) => values[row].to_byte_slice(),
            Values::Decimal { values, .. } => values[row].to_byte_slice(),
            Values::Utf8(strings) | Values::Restricted(strings, _) | Values::Binary(strings) => {
                &strings.bytes[strings.offsets.range(row)]
            }
        }
    }

    /// Appends `value` if this is an integer column that can hold it, and says whether it did.
    #[inline(always)]
    pub fn try_push_integer(&mut self, value: i64) -> bool {
        match &mut self.values {
            Values::Integer(values, range) if range.contains(&value) => values.push(value),
            _ => return false,
        }
        true
    }

    /// Like [`Self::push_text`], for text that is known to be UTF-8.
    #[inline(always)]
    pub fn push_utf8(&mut self, text: &[u8]) -> Result<(), Problem> {
        match &mut self.values {
            Values::Utf8(strings) => strings.push(text),
            _ => self.push_text(text),
        }
    }

    /// Appends the value that `text` spells.
    pub fn push_text(&mut self, text: &[u8]) -> Result<(), Problem> {
        let trimmed = text.trim_ascii();
        match &mut self.values {
            Values::Boolean(values) => values.push(number::boolean(trimmed)?),
            Values::Integer(values, range) => match number::integer(trimmed)? {
                value if range.contains(&value) => values.push(value),
                _ => return Err(Problem::OutOfRange),
            },
            Values::UInt64(values) => values.push(number::integer(trimmed)?),
            Values::Float32(values) => values.push(number::float(trimmed)?),
            Values::Float64(values) => values.push(number::float(trimmed)?),
            Values::Decimal { values, precision, scale } => {
                values.push(number::decimal(trimmed, *precision, *scale)?);
            }
            Values::Date(values, None) => values.push(time::date(trimmed)?),
            Values::Date(values, Some(format)) => values.push(format.date(trimmed)?),
            Values::Timestamp(values, None) => values.push(time::timestamp(trimmed)?),
            Values::Timestamp(values, Some(format)) => values.push(format.timestamp(trimmed)?),
            Values::Restricted(strings, rules) => strings.push(restricted(text, rules)?)?,
            Values::Utf8(strings) => {
                simdutf8::basic::from_utf8(text).map_err(|_| Problem::NotUtf8)?;
                strings.push(text)?;
            }
            Values::Binary(strings) => {
                let bytes = BASE64_STANDARD.decode(trimmed).map_err(|_| Problem::Not("base64"))?;
                strings.push(&bytes)?;
            }
        }
        Ok(())
    }

    /// Appends `bytes` as they are to a binary column, and as text to any other.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        match &mut self.values {
            Values::Binary(strings) => strings.push(bytes),
            _ => self.push_text(bytes),
        }
    }

    pub fn push_null(&mut self) {
        let row = self.len();
        self.nulls.mark(row);
        self.resize(row + 1);
    }

    /// Forgets all but the first `rows` values.
    pub fn truncate(&mut self, rows: usize) {
        self.nulls.truncate(rows);
        self.resize(rows.min(self.len()));
    }

    fn resize(&mut self, rows: usize) {
        match &mut self.values {
            Values::Boolean(values) => values.resize(rows, false),
            Values::Integer(values, _) | Values::Date(values, _) | Values::Timestamp(values, _) => {
                values.resize(rows, 0);
            }
            Values::UInt64(values) => values.resize(rows, 0),
            Values::Float32(values) => values.resize(rows, 0.0),
            Values::Float64(values) => values.resize(rows, 0.0),
            Values::Decimal { values, .. } => values.resize(rows, 0),
            Values::Utf8(strings) | Values::Restricted(strings, _) | Values::Binary(strings) => {
                strings.offsets.resize(rows);
                strings.bytes.truncate(strings.offsets.end());
            }
        }
    }

    /// Takes the values so far.
    pub fn finish(&mut self) -> ArrayRef {
        let nulls = self.nulls.finish(self.len());
        match &mut self.values {
            Values::Boolean(values) => Arc::new(BooleanArray::new(take(values).into(), nulls)),
            Values::Integer(values, _) | Values::Date(values, _) => {
                let wide = Int64Array::new(take(values).into(), nulls);
                cast(&wide, &self.data_type).expect("each value was checked against the type")
            }
            Values::UInt64(values) => Arc::new(UInt64Array::new(take(values).into(), nulls)),
            Values::Float32(values) => Arc::new(Float32Array::new(take(values).into(), nulls)),
            Values::Float64(values) => Arc::new(Float64Array::new(take(values).into(), nulls)),
            Values::Decimal { values, .. } => {
                let array = Decimal128Array::new(take(values).into(), nulls);
                Arc::new(array.with_data_type(self.data_type.clone()))
            }
            Values::Timestamp(values, _) => {
                Arc::new(TimestampNanosecondArray::new(take(values).into(), nulls))
            }
            Values::Utf8(ByteStrings { offsets, bytes })
            | Values::Restricted(ByteStrings { offsets, bytes }, _) => {
                Arc::new(StringArray::new(offsets.finish(), take(bytes).into(), nulls))
            }
            Values::Binary(ByteStrings { offsets, bytes }) => {
                Arc::new(BinaryArray::new(offsets.finish(), take(bytes).into(), nulls))
            }
        }
    }
}

/// `text`, if it is a string that keeps `rules`.
fn restricted<'a>(text: &'a [u8], rules: &Rules) -> Result<&'a [u8], Problem> {
    simdutf8::basic::from_utf8(text).map_err(|_| Problem::NotUtf8)?;
    let Rules { members, max_size, is_number, .. } = rules;
    if !members.is_empty() && !members.iter().any(|member| member.as_bytes() == text) {
        return Err(Problem::NotAMember(members.join(", ").into()));
    }
    if *is_number && lexical_core::parse::<f64>(text).is_err() {
        return Err(Problem::Not("a number"));
    }
    match *max_size {
        Some(most) if text.len() > most => Err(Problem::TooLarge(most, "bytes")),
        _ => Ok(text),
    }
}
