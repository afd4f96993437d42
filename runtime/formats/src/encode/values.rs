//! Arrays of any type, reduced to the few kinds that are written.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, LargeBinaryArray, StringArray, StringViewArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int64Type,
    UInt64Type,
};
use arrow::error::ArrowError;

use super::json;
use super::scalar::{self, Clock};
use crate::{is_json, json_texts};

/// One column of one batch.
pub(super) struct Values {
    nulls: Option<NullBuffer>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Boolean(BooleanArray),
    Signed(ScalarBuffer<i64>),
    Unsigned(ScalarBuffer<u64>),
    Float32(ScalarBuffer<f32>),
    Float64(ScalarBuffer<f64>),
    Decimal {
        values: ScalarBuffer<i128>,
        scale: usize,
    },
    /// Numbers that Arrow has turned into text.
    Digits(StringViewArray),
    Date(ScalarBuffer<i32>),
    Timestamp(ScalarBuffer<i64>, Clock),
    String(StringArray),
    StringView(StringViewArray),
    Json(StringArray),
    Binary(LargeBinaryArray),
    List {
        offsets: OffsetBuffer<i64>,
        items: Box<Values>,
    },
    Map {
        offsets: OffsetBuffer<i32>,
        keys: Box<Values>,
        values: Box<Values>,
    },
    Struct(json::Object),
}

impl Values {
    /// Whether this fails depends on the array's type alone.
    pub fn new(array: &ArrayRef) -> Result<Self, ArrowError> {
        let nested = |array| Self::new(array).map(Box::new);
        let kind = match array.data_type() {
            DataType::Boolean => Kind::Boolean(array.as_boolean().clone()),
            DataType::Int64 => Kind::Signed(buffer::<Int64Type>(array)),
            DataType::UInt64 => Kind::Unsigned(buffer::<UInt64Type>(array)),
            DataType::Float32 => Kind::Float32(buffer::<Float32Type>(array)),
            DataType::Float64 => Kind::Float64(buffer::<Float64Type>(array)),
            &DataType::Decimal128(_, scale @ 0..) => {
                Kind::Decimal { values: buffer::<Decimal128Type>(array), scale: scale as usize }
            }
            other if other.is_decimal() => {
                Kind::Digits(cast(array, &DataType::Utf8View)?.as_string_view().clone())
            }
            DataType::Date32 => Kind::Date(buffer::<Date32Type>(array)),
            &DataType::Timestamp(unit, _) => Kind::Timestamp(
                buffer::<Int64Type>(&cast(array, &DataType::Int64)?),
                Clock::new(unit),
            ),
            DataType::Utf8 => Kind::String(array.as_string().clone()),
            DataType::Utf8View => Kind::StringView(array.as_string_view().clone()),
            DataType::LargeBinary => Kind::Binary(array.as_binary().clone()),
            DataType::LargeList(_) => {
                let list = array.as_list();
                Kind::List { offsets: list.offsets().clone(), items: nested(list.values())? }
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let (keys, values) = (nested(map.keys())?, nested(map.values())?);
                Kind::Map { offsets: map.offsets().clone(), keys, values }
            }
            json if is_json(json) => {
                let texts = json_texts(array);
                return Ok(Self { nulls: texts.nulls().cloned(), kind: Kind::Json(texts) });
            }
            DataType::Struct(fields) => {
                let columns = array.as_struct().columns().iter().map(Self::new);
                Kind::Struct(json::Object::new(fields, columns.collect::<Result<_, _>>()?))
            }
            other => return Self::new(&cast(array, &stand_in(other))?),
        };
        Ok(Self { nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), kind })
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self.kind, Kind::List { .. } | Kind::Map { .. } | Kind::Struct(_))
    }

    pub fn is_bytes(&self) -> bool {
        matches!(self.kind, Kind::String(_) | Kind::StringView(_) | Kind::Json(_) | Kind::Binary(_))
    }

    /// Writes a value that is not null as text, with no quotes around it. Nested values are JSON.
    #[inline(always)]
    pub fn write_text(&self, row: usize, out: &mut Vec<u8>) {
        match &self.kind {
            Kind::Boolean(values) => {
                out.extend_from_slice(if values.value(row) { b"true" } else { b"false" });
            }
            Kind::Signed(values) => scalar::integer(values[row], out),
            Kind::Unsigned(values) => scalar::integer(values[row], out),
            Kind::Float32(values) => scalar::float(values[row], out),
            Kind::Float64(values) => scalar::float(values[row], out),
            Kind::Decimal { values, scale } => scalar::decimal(values[row], *scale, out),
            Kind::Date(values) => scalar::date(values[row], out),
            Kind::Timestamp(values, clock) => clock.write(values[row], out),
            Kind::String(values) | Kind::Json(values) => {
                out.extend_from_slice(values.value(row).as_bytes());
            }
            Kind::StringView(values) | Kind::Digits(values) => {
                out.extend_from_slice(values.value(row).as_bytes());
            }
            Kind::Binary(values) => scalar::base64(values.value(row), out),
            Kind::List { .. } | Kind::Map { .. } | Kind::Struct(_) => {
                json::write_nested(self, row, out);
            }
        }
    }

    /// Writes binary as it is, and anything else as text.
    pub fn write_bytes(&self, row: usize, out: &mut Vec<u8>) {
        match &self.kind {
            Kind::Binary(values) => out.extend_from_slice(values.value(row)),
            _ => self.write_text(row, out),
        }
    }
}

fn buffer<T: ArrowPrimitiveType>(array: &ArrayRef) -> ScalarBuffer<T::Native> {
    array.as_primitive::<T>().values().clone()
}

/// The type to which Arrow casts one that has no kind of its own.
fn stand_in(data_type: &DataType) -> DataType {
    match data_type {
        _ if data_type.is_integer() => DataType::Int64,
        DataType::Float16 => DataType::Float32,
        DataType::Date64 => DataType::Date32,
        DataType::Binary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            DataType::LargeBinary
        }
        DataType::List(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item)
        | DataType::LargeListView(item) => DataType::LargeList(Arc::clone(item)),
        DataType::Dictionary(_, values) => DataType::clone(values),
        DataType::RunEndEncoded(_, values) => values.data_type().clone(),
        _ => DataType::Utf8View,
    }
}
