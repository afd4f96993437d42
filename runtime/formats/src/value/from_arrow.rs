//! Columns to values.

use std::ops::Range;

use arrow::array::{Array, ArrayAccessor, ArrayRef, AsArray, OffsetSizeTrait, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Fields};
use arrow::datatypes::{Float32Type, Float64Type, Int64Type, TimeUnit, UInt64Type};
use arrow::error::ArrowError;

use super::{NANOS_PER_SECOND, Value};
use crate::is_json;

type Values<'a> = Result<Vec<Value<'a>>, ArrowError>;

/// Each row as a record.
pub(crate) fn rows_of(rows: &RecordBatch) -> Values<'_> {
    records(rows.schema_ref().fields(), rows.columns(), &(0..rows.num_rows()))
}

/// The value of each row of a column.
pub(crate) fn values_of(column: &dyn Array) -> Values<'_> {
    values(column, &(0..column.len()))
}

/// Takes a range, since text could not be borrowed from a slice that is made on the way.
fn values<'a>(array: &'a dyn Array, rows: &Range<usize>) -> Values<'a> {
    let bytes = |bytes: &'a [u8]| Value::Bytes(bytes.into());
    let cast = |to: &DataType| cast(&array.slice(rows.start, rows.len()), to);
    let mut all = match array.data_type() {
        DataType::Null => vec![Value::Null; rows.len()],
        DataType::Boolean => each(array.as_boolean(), rows, Value::Boolean),
        DataType::UInt64 => {
            numbers::<UInt64Type>(&cast(&DataType::UInt64)?, |n| Value::Integer(n.into()))
        }
        other if other.is_integer() => {
            numbers::<Int64Type>(&cast(&DataType::Int64)?, |n| Value::Integer(n.into()))
        }
        DataType::Float16 | DataType::Float32 => {
            numbers::<Float32Type>(&cast(&DataType::Float32)?, Value::Single)
        }
        DataType::Float64 => numbers::<Float64Type>(&cast(&DataType::Float64)?, Value::Double),
        own @ &DataType::Decimal128(_, scale) => {
            numbers::<Decimal128Type>(&cast(own)?, |digits| Value::Decimal(digits, scale))
        }
        DataType::Date32 | DataType::Date64 => {
            numbers::<Date32Type>(&cast(&DataType::Date32)?, Value::Date)
        }
        DataType::Timestamp(unit, _) => numbers::<Int64Type>(&cast(&DataType::Int64)?, |ticks| {
            Value::Timestamp(i128::from(ticks) * nanos_per(*unit))
        }),
        DataType::Utf8 => each(array.as_string::<i32>(), rows, Value::text),
        DataType::Utf8View => each(array.as_string_view(), rows, Value::text),
        DataType::Binary => each(array.as_binary::<i32>(), rows, bytes),
        DataType::LargeBinary => each(array.as_binary::<i64>(), rows, bytes),
        DataType::BinaryView => each(array.as_binary_view(), rows, bytes),
        DataType::FixedSizeBinary(_) => each(array.as_fixed_size_binary(), rows, bytes),
        DataType::List(_) => lists::<i32>(array, rows)?,
        DataType::LargeList(_) => lists::<i64>(array, rows)?,
        DataType::Map(..) => {
            let map = array.as_map();
            let entries = |range: &_| {
                Ok(values(map.keys(), range)?.into_iter().zip(values(map.values(), range)?))
            };
            groups(map.value_offsets(), rows, entries, Value::Entries)?
        }
        json if is_json(json) => values(array.as_struct().column(0), rows)?,
        DataType::Struct(fields) => records(fields, array.as_struct().columns(), rows)?,
        _ => {
            let texts = cast(&DataType::Utf8)?;
            let owned = |text: Option<&str>| text.map(|text| Value::text(text.to_owned()));
            texts.as_string::<i32>().iter().map(|text| owned(text).unwrap_or_default()).collect()
        }
    };
    if let Some(nulls) = array.nulls() {
        for (value, _) in all.iter_mut().zip(rows.clone()).filter(|(_, row)| nulls.is_null(*row)) {
            *value = Value::Null;
        }
    }
    Ok(all)
}

fn each<'a, A: ArrayAccessor>(
    array: A,
    rows: &Range<usize>,
    value: impl Fn(A::Item) -> Value<'a>,
) -> Vec<Value<'a>> {
    rows.clone().map(move |row| value(array.value(row))).collect()
}

fn numbers<'a, T: ArrowPrimitiveType>(
    array: &ArrayRef,
    value: impl Fn(T::Native) -> Value<'a>,
) -> Vec<Value<'a>> {
    array.as_primitive::<T>().values().iter().copied().map(value).collect()
}

fn lists<'a, O: OffsetSizeTrait>(array: &'a dyn Array, rows: &Range<usize>) -> Values<'a> {
    let list = array.as_list::<O>();
    let items = |range: &_| Ok(values(list.values(), range)?.into_iter());
    groups(list.value_offsets(), rows, items, Value::List)
}

/// Deals the items of a list or map column out to its rows.
fn groups<'a, O: OffsetSizeTrait, I: Iterator>(
    offsets: &[O],
    rows: &Range<usize>,
    items: impl FnOnce(&Range<usize>) -> Result<I, ArrowError>,
    group: impl Fn(Vec<I::Item>) -> Value<'a>,
) -> Values<'a> {
    let mut items = items(&(offsets[rows.start].as_usize()..offsets[rows.end].as_usize()))?;
    let lengths = rows.clone().map(|row| (offsets[row + 1] - offsets[row]).as_usize());
    Ok(lengths.map(|length| group(items.by_ref().take(length).collect())).collect())
}

fn records<'a>(fields: &'a Fields, columns: &'a [ArrayRef], rows: &Range<usize>) -> Values<'a> {
    let mut records = Vec::from_iter(rows.clone().map(|_| Vec::with_capacity(fields.len())));
    for (field, column) in fields.iter().zip(columns) {
        for (record, value) in records.iter_mut().zip(values(column, rows)?) {
            record.push((Value::text(field.name()), value));
        }
    }
    Ok(records.into_iter().map(Value::Entries).collect())
}

fn nanos_per(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
