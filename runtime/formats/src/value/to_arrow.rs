//! Values to columns. They are fitted first, so that one that fails leaves no trace.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, BooleanArray, ListArray, MapArray};
use arrow::array::{PrimitiveArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Fields};
use arrow::datatypes::{Float32Type, Float64Type, Int64Type, TimestampNanosecondType, UInt64Type};
use arrow::error::ArrowError;

use super::slot::Slot;
use super::{Misfit, Value, values_of};
use crate::Failure;

/// A column as the type of `slot`, with a null for each value that fails.
pub(crate) fn convert_column(
    column: &ArrayRef,
    slot: &Slot,
    failures: &mut Vec<Failure>,
) -> Result<ArrayRef, ArrowError> {
    let to = &slot.data_type;
    if column.data_type() == to && slot.has_no_rules() {
        return Ok(column.clone());
    }
    let fitted = values_of(column)?.into_iter().enumerate().map(|(index, value)| {
        slot.fit_field(value).unwrap_or_else(|misfit| {
            failures.push(Failure { index, reason: misfit.to_string() });
            Value::Null
        })
    });
    array(fitted.collect(), to)
}

/// The column of values that a [`Slot`] has fitted to its type.
pub(super) fn array(values: Vec<Value>, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let nulls = NullBuffer::from_iter(values.iter().map(|value| !value.is_null()));
    let nulls = (nulls.null_count() > 0).then_some(nulls);
    let array: ArrayRef = match to {
        DataType::Boolean => {
            let booleans = values.iter().map(|value| *value == Value::Boolean(true));
            Arc::new(BooleanArray::new(booleans.collect(), nulls))
        }
        DataType::UInt64 => Arc::new(numbers::<UInt64Type>(&values, nulls, Value::integer)),
        _ if to.is_integer() => Arc::new(numbers::<Int64Type>(&values, nulls, Value::integer)),
        DataType::Float32 => Arc::new(numbers::<Float32Type>(&values, nulls, Value::single)),
        DataType::Float64 => Arc::new(numbers::<Float64Type>(&values, nulls, Value::double)),
        DataType::Decimal128(..) => {
            let digits = numbers::<Decimal128Type>(&values, nulls, Value::integer);
            Arc::new(digits.with_data_type(to.clone()))
        }
        DataType::Date32 => Arc::new(numbers::<Date32Type>(&values, nulls, Value::integer)),
        DataType::Timestamp(_, zone) => {
            let nanos = numbers::<TimestampNanosecondType>(&values, nulls, Value::integer);
            Arc::new(nanos.with_timezone_opt(zone.clone()))
        }
        DataType::Binary => Arc::new(BinaryArray::from_iter(values.iter().map(bytes))),
        DataType::List(item) => {
            let (offsets, items) = flatten(values);
            let items = array(items, item.data_type())?;
            Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls)?)
        }
        DataType::Map(entry, is_sorted) => {
            let (offsets, entries) = flatten(values);
            let entries = structs(entries, fields_of(entry.data_type()), None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls, *is_sorted)?)
        }
        DataType::Struct(fields) => Arc::new(structs(values, fields, nulls)?),
        _ => Arc::new(StringArray::from_iter(values.iter().map(text))),
    };
    if array.data_type() == to { Ok(array) } else { cast(&array, to) }
}

fn numbers<'a, T: ArrowPrimitiveType>(
    values: &[Value<'a>],
    nulls: Option<NullBuffer>,
    number: impl Fn(&Value<'a>) -> Result<T::Native, Misfit>,
) -> PrimitiveArray<T> {
    let number = |value: &Value<'a>| match value {
        Value::Null => T::default_value(),
        fitted => number(fitted).expect("the value was fitted"),
    };
    PrimitiveArray::new(values.iter().map(number).collect(), nulls)
}

fn text<'v>(value: &'v Value) -> Option<&'v str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

fn bytes<'v>(value: &'v Value) -> Option<&'v [u8]> {
    if let Value::Bytes(bytes) = value { Some(Cow::as_ref(bytes)) } else { None }
}

fn items(list: Value) -> Vec<Value> {
    if let Value::List(items) = list { items } else { Vec::new() }
}

fn flatten(lists: Vec<Value>) -> (OffsetBuffer<i32>, Vec<Value>) {
    let lists = Vec::from_iter(lists.into_iter().map(items));
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
    (offsets, lists.into_iter().flatten().collect())
}

fn structs(
    rows: Vec<Value>,
    fields: &Fields,
    nulls: Option<NullBuffer>,
) -> Result<StructArray, ArrowError> {
    let mut rows = Vec::from_iter(rows.into_iter().map(|row| items(row).into_iter()));
    let columns = fields.iter().map(|field| {
        let values = rows.iter_mut().map(|row| row.next().unwrap_or_default());
        array(values.collect(), field.data_type())
    });
    let columns = columns.collect::<Result<_, _>>()?;
    StructArray::try_new_with_length(fields.clone(), columns, nulls, rows.len())
}

fn fields_of(entry: &DataType) -> &Fields {
    let DataType::Struct(fields) = entry else { unreachable!("the entries of maps are structs") };
    fields
}
