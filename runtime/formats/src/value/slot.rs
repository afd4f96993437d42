//! Fitting a value to a declared column.

use std::collections::HashSet;

use arrow::datatypes::{DataType, Field};

use super::{Members, Misfit, Value};
use crate::{Rules, TimeFormat, is_json};

/// A column, or a part of one, with all that its values have to be.
pub(super) struct Slot {
    pub name: String,
    data_type: DataType,
    rules: Rules,
    time_format: Option<TimeFormat>,
    /// An array's item, a map's key and value, or a struct's fields.
    parts: Vec<Slot>,
}

impl Slot {
    pub fn of(column: &Field) -> Self {
        Self::new(column, Rules::of(column))
    }

    fn new(field: &Field, rules: Rules) -> Self {
        let parts = match field.data_type() {
            DataType::List(item) => std::slice::from_ref(item),
            DataType::Map(entry, _) if let DataType::Struct(parts) = entry.data_type() => parts,
            DataType::Struct(fields) => fields,
            _ => &[],
        };
        Self {
            name: field.name().clone(),
            data_type: field.data_type().clone(),
            time_format: rules.time_format.as_deref().and_then(|text| TimeFormat::new(text).ok()),
            parts: parts
                .iter()
                .enumerate()
                .map(|(at, part)| Self::new(part, rules.part(at)))
                .collect(),
            rules,
        }
    }

    /// Like [`Self::fit`], for a column or a field, which the reason names.
    pub fn fit_field<'a>(&self, value: Option<Value<'a>>) -> Result<Value<'a>, Misfit> {
        self.fit(value.unwrap_or_default()).map_err(|misfit| misfit.within(&self.name))
    }

    /// `value` in the form that columns are built from: times and decimals are integers, and a
    /// struct or a map's entry is the list of its fields.
    fn fit<'a>(&self, value: Value<'a>) -> Result<Value<'a>, Misfit> {
        Ok(match &self.data_type {
            _ if value.is_null() && self.rules.is_required => {
                return Err(Misfit::new(
                    "a null or a missing value needs the type `optional<...>`",
                ));
            }
            _ if value.is_null() => Value::Null,
            DataType::Boolean => Value::Boolean(value.boolean()?),
            DataType::Int8 => Value::Integer(value.integer::<i8>()?.into()),
            DataType::Int16 => Value::Integer(value.integer::<i16>()?.into()),
            DataType::Int32 => Value::Integer(value.integer::<i32>()?.into()),
            DataType::Int64 => Value::Integer(value.integer::<i64>()?.into()),
            DataType::UInt8 => Value::Integer(value.integer::<u8>()?.into()),
            DataType::UInt16 => Value::Integer(value.integer::<u16>()?.into()),
            DataType::UInt32 => Value::Integer(value.integer::<u32>()?.into()),
            DataType::UInt64 => Value::Integer(value.integer::<u64>()?.into()),
            DataType::Float32 => Value::Single(value.single()?),
            DataType::Float64 => Value::Double(value.double()?),
            &DataType::Decimal128(precision, scale) => {
                Value::Integer(value.decimal(precision, scale)?)
            }
            DataType::Date32 => Value::Integer(self.time(value)?.date()?.into()),
            DataType::Timestamp(..) => {
                let time = self.time(value)?;
                let nanos = i64::try_from(time.timestamp()?);
                Value::Integer(
                    nanos.map_err(|_| time.is_not("within the years 1678 to 2261"))?.into(),
                )
            }
            DataType::Binary => Value::Bytes(value.into_bytes()?),
            DataType::List(_) => {
                let items = value.into_items()?.into_iter().map(|item| self.parts[0].fit(item));
                self.collection(items.collect::<Result<_, _>>()?)?
            }
            DataType::Map(..) => {
                let entries = value.into_entries()?.into_iter().map(|(key, value)| {
                    Ok(Value::List(vec![self.parts[0].fit(key)?, self.parts[1].fit(value)?]))
                });
                self.collection(entries.collect::<Result<_, _>>()?)?
            }
            json if is_json(json) => match value.json_text()? {
                text if text == "null" => Value::Null,
                text => Value::List(vec![Value::text(text)]),
            },
            DataType::Struct(_) => {
                let mut members = Members::of(value)?;
                let fields = self.parts.iter().map(|part| part.fit_field(members.take(&part.name)));
                Value::List(fields.collect::<Result<_, _>>()?)
            }
            _ => self.text(value)?,
        })
    }

    /// Reads text and numbers in the stated format, if there is one.
    fn time<'a>(&self, value: Value<'a>) -> Result<Value<'a>, Misfit> {
        match (&self.time_format, &value) {
            (Some(format), Value::Text(_) | Value::Integer(_)) => {
                match format.nanos(&value.to_string()) {
                    Ok(nanos) => Ok(Value::Timestamp(nanos.into())),
                    Err(problem) => Err(value.misfit(problem)),
                }
            }
            _ => Ok(value),
        }
    }

    fn text<'a>(&self, value: Value<'a>) -> Result<Value<'a>, Misfit> {
        let (text, Rules { members, max_size, is_number, .. }) = (value.into_text()?, &self.rules);
        let wanted = match max_size {
            Some(most) if text.len() > *most => format!("at most {most} bytes long"),
            _ if !members.is_empty() && !members.iter().any(|member| *member == text) => {
                format!("among the enum's members, {}", members.join(", "))
            }
            _ if *is_number && text.parse::<f64>().is_err() => "a number".to_owned(),
            _ => return Ok(Value::Text(text)),
        };
        Err(Value::Text(text).is_not(wanted))
    }

    fn collection<'a>(&self, items: Vec<Value<'a>>) -> Result<Value<'a>, Misfit> {
        let distinct = || HashSet::<_>::from_iter(items.iter().map(Value::to_json)).len();
        match self.rules.max_size {
            Some(most) if items.len() > most => {
                Err(Misfit::new(format!("it has more than the {most} items that its type allows")))
            }
            _ if self.rules.is_set && distinct() < items.len() => {
                Err(Misfit::new("the set repeats an item"))
            }
            _ => Ok(Value::List(items)),
        }
    }
}
