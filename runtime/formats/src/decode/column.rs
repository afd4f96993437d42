//! Growing columns of scalars. Unlike Arrow's builders, they can take back a failed row.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder, Decimal128Array, Float32Array,
    Float64Array, Int64Array, StringArray, TimestampNanosecondArray, UInt64Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::problem::Problem;
use super::{number, time};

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
    Date(Vec<i64>),
    Timestamp(Vec<i64>),
    Utf8(ByteStrings),
    Binary(ByteStrings),
}

impl Column {
    /// An empty column, if `data_type` is a scalar that can be decoded.
    pub fn new(data_type: &DataType) -> Option<Self> {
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
            DataType::Date32 => Values::Date(Vec::new()),
            DataType::Timestamp(TimeUnit::Nanosecond, None) => Values::Timestamp(Vec::new()),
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
            Values::Integer(values, _) | Values::Date(values) | Values::Timestamp(values) => {
                values.len()
            }
            Values::UInt64(values) => values.len(),
            Values::Float32(values) => values.len(),
            Values::Float64(values) => values.len(),
            Values::Decimal { values, .. } => values.len(),
            Values::Utf8(strings) | Values::Binary(strings) => strings.offsets.len(),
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
            Values::Date(values) => values.push(time::date(trimmed)?),
            Values::Timestamp(values) => values.push(time::timestamp(trimmed)?),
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
            Values::Integer(values, _) | Values::Date(values) | Values::Timestamp(values) => {
                values.resize(rows, 0);
            }
            Values::UInt64(values) => values.resize(rows, 0),
            Values::Float32(values) => values.resize(rows, 0.0),
            Values::Float64(values) => values.resize(rows, 0.0),
            Values::Decimal { values, .. } => values.resize(rows, 0),
            Values::Utf8(strings) | Values::Binary(strings) => {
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
            Values::Integer(values, _) | Values::Date(values) => {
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
            Values::Timestamp(values) => {
                Arc::new(TimestampNanosecondArray::new(take(values).into(), nulls))
            }
            Values::Utf8(ByteStrings { offsets, bytes }) => {
                Arc::new(StringArray::new(offsets.finish(), take(bytes).into(), nulls))
            }
            Values::Binary(ByteStrings { offsets, bytes }) => {
                Arc::new(BinaryArray::new(offsets.finish(), take(bytes).into(), nulls))
            }
        }
    }
}

#[derive(Default)]
struct ByteStrings {
    offsets: Offsets,
    bytes: Vec<u8>,
}

impl ByteStrings {
    #[inline]
    fn push(&mut self, value: &[u8]) -> Result<(), Problem> {
        self.offsets.push(self.bytes.len() + value.len())?;
        self.bytes.extend_from_slice(value);
        Ok(())
    }
}

/// Where each row of a string or list column ends, after a leading zero.
pub(super) struct Offsets(Vec<i32>);

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    pub fn len(&self) -> usize {
        self.0.len() - 1
    }

    /// Where the last row ends.
    pub fn end(&self) -> usize {
        self.0[self.len()] as usize
    }

    #[inline]
    pub fn push(&mut self, end: usize) -> Result<(), Problem> {
        self.0.push(i32::try_from(end).map_err(|_| Problem::BatchFull)?);
        Ok(())
    }

    /// Drops rows, or adds empty ones.
    pub fn resize(&mut self, rows: usize) {
        self.0.resize(rows + 1, self.0[self.len()]);
    }

    pub fn finish(&mut self) -> OffsetBuffer<i32> {
        let offsets = take(&mut self.0);
        self.0.push(0);
        OffsetBuffer::new(offsets.into())
    }
}

/// The rows that are null, ascending. A row that has a value costs nothing here.
#[derive(Default)]
pub(super) struct Nulls(Vec<usize>);

impl Nulls {
    pub fn mark(&mut self, row: usize) {
        self.0.push(row);
    }

    pub fn truncate(&mut self, rows: usize) {
        self.0.truncate(self.0.partition_point(|&row| row < rows));
    }

    pub fn finish(&mut self, rows: usize) -> Option<NullBuffer> {
        (!self.0.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(rows);
            valid.append_n(rows, true);
            self.0.drain(..).for_each(|row| valid.set_bit(row, false));
            NullBuffer::new(valid.finish())
        })
    }
}

/// Takes `values`, and leaves room for a slightly larger batch so that the next seldom moves.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}
