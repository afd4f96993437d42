//! Fitting a value to a declared column.

use std::cell::Cell;
use std::collections::HashSet;

use arrow::datatypes::{DataType, Field};

use super::{Members, Misfit, Value};
use crate::decode::Sighting;
use crate::{Rules, TimeFormat, is_json};

/// A column, or a part of one, with all that its values have to be.
pub(crate) struct Slot {
    pub name: String,
    pub data_type: DataType,
    rules: Rules,
    time_format: Option<TimeFormat>,
    /// An array's item, a map's key and value, or a struct's fields.
    parts: Vec<Slot>,
    /// Whether any record has had this field, once it has been looked for.
    is_held: Cell<Option<bool>>,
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
            is_held: Cell::default(),
        }
    }

    /// Whether any value of its type fits as it is.
    pub fn has_no_rules(&self) -> bool {
        self.rules == Rules::default()
    }

    /// Takes note of whether a record has this field.
    pub fn note(&self, is_held: bool) {
        self.is_held.update(|before| Some(is_held || before == Some(true)));
    }

    /// What the values so far show of this field, and of the fields within it.
    pub fn sightings(&self) -> Vec<Sighting> {
        let within = self.parts.iter().flat_map(Self::sightings);
        let Some(is_held) = self.is_held.get() else { return within.collect() };
        let own = Sighting { path: self.name.clone(), is_held, strangers: Vec::new() };
        within.map(|sighting| sighting.within(&self.name)).chain([own]).collect()
    }

    /// Takes this field, which is one of the `declared`, out of a record and fits it.
    pub fn fit_member<'a, 'n>(
        &self,
        record: &mut Members<'a>,
        declared: impl Iterator<Item = &'n str>,
    ) -> Result<Value<'a>, Misfit> {
        let member = record.take(&self.name, declared);
        self.note(member.is_some());
        self.fit_field(member.unwrap_or_default())
    }

    /// Like [`Self::fit`], for a column or a field, which the reason names.
    pub fn fit_field<'a>(&self, value: Value<'a>) -> Result<Value<'a>, Misfit> {
        self.fit(value).map_err(|misfit| misfit.within(&self.name))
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
                let mut keys = HashSet::new();
                let entries = value.into_entries()?.into_iter().map(|(key, value)| {
                    let key = self.parts[0].fit(key)?;
                    if !keys.insert(key.to_string()) {
                        return Err(Misfit::new("the map repeats a key"));
                    }
                    Ok(Value::List(vec![key, self.parts[1].fit(value)?]))
                });
                self.collection(entries.collect::<Result<_, _>>()?)?
            }
            json if is_json(json) => match value.json_text()? {
                text if text == "null" => Value::Null,
                text => Value::List(vec![Value::text(text)]),
            },
            DataType::Struct(_) => {
                let mut members = Members::of(value)?;
                let names = || self.parts.iter().map(|part| &*part.name);
                let fields = self.parts.iter().map(|part| part.fit_member(&mut members, names()));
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
