//! The JSON decoder against serde_json, on random schemas and random, partly damaged records.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, StructArray};
use arrow::datatypes::{DataType, Fields, Float64Type, Schema};
use arrow::util::display::array_value_to_string;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::testing::{Dice, fields};
use crate::{Decoding, Format};

const NAMES: &[&str] = &["a", "b", "c", "é", "0123456789-0123456789-x"];
const SPACES: &[&str] = &["", "", " ", "\t", "\r\n  "];
const STRING_PIECES: &[&str] = &[
    "x",
    "plain text, long enough",
    "é",
    "😀",
    "\\n",
    "\\\"",
    "\\\\",
    "\\u00e9",
    "\\ud83d\\ude00",
    "}",
];
const NUMBERS: &[&str] = &[
    "0",
    "-0",
    "7",
    "-128",
    "127",
    "128",
    "65536",
    "1.0",
    "1e2",
    "1.5",
    "-2.5E-3",
    "\"12\"",
    "9007199254740993",
    "9223372036854775807",
    "-9223372036854775808",
    "9223372036854775808",
    "18446744073709551615",
    "18446744073709551616",
];

fn random_fields(dice: &mut Dice, depth: usize) -> Fields {
    let names = NAMES.iter().skip(dice.below(NAMES.len()));
    fields(&Vec::from_iter(names.map(|name| (*name, random_type(dice, depth)))))
}

fn random_type(dice: &mut Dice, depth: usize) -> DataType {
    use DataType::{Boolean, Float64, Int8, Int64, UInt16, UInt64, Utf8};
    match dice.below(6) {
        0 if depth > 0 => DataType::new_list(random_type(dice, depth - 1), true),
        1 if depth > 0 => DataType::Struct(random_fields(dice, depth - 1)),
        _ => dice.pick(&[Boolean, Int8, Int64, UInt16, UInt64, Float64, Utf8, Utf8]),
    }
}

/// Writes records in a habitual style, from which it departs once in `steadiness` chances.
struct Producer {
    dice: Dice,
    space: &'static str,
    steadiness: usize,
}

impl Producer {
    fn departs(&mut self) -> bool {
        self.dice.one_in(self.steadiness)
    }

    fn space(&mut self) -> &'static str {
        if self.departs() { self.dice.pick(SPACES) } else { self.space }
    }

    fn value(&mut self, data_type: &DataType) -> String {
        let text = match data_type {
            _ if self.dice.one_in(12) => "null".to_owned(),
            _ if self.departs() => {
                let other = random_type(&mut self.dice, 1);
                self.value(&other)
            }
            DataType::Boolean => self.dice.pick(&["true", "false", "\"true\""]).to_owned(),
            DataType::Utf8 => format!("\"{}\"", self.dice.text(STRING_PIECES, 4)),
            DataType::List(item) => {
                let items = (0..self.dice.below(4)).map(|_| self.value(item.data_type()));
                format!("[{}{}]", Vec::from_iter(items).join(","), self.space())
            }
            DataType::Struct(fields) => self.object(fields),
            _ if self.dice.one_in(6) => self.dice.pick(NUMBERS).to_owned(),
            DataType::Int64 | DataType::UInt64 => {
                (self.dice.bits() >> self.dice.below(64)).to_string()
            }
            _ => self.dice.below(100).to_string(),
        };
        format!("{}{text}{}", self.space(), self.space())
    }

    fn object(&mut self, fields: &Fields) -> String {
        let mut members = Vec::new();
        for field in fields {
            let copies = if self.departs() { self.dice.below(4) } else { 1 };
            for _ in 0..copies {
                let key = match self.departs().then(|| self.dice.below(3)) {
                    None => field.name().clone(),
                    Some(0) => field.name().to_uppercase(),
                    Some(1) => field.name().replace('a', "\\u0061"),
                    Some(_) => "unknown".to_owned(),
                };
                let value = self.value(field.data_type());
                let place = if self.departs() { 0 } else { members.len() };
                members.insert(place, format!("{}\"{key}\"{}:{value}", self.space(), self.space()));
            }
        }
        format!("{{{}}}", members.join(","))
    }

    fn record(&mut self, fields: &Fields) -> Vec<u8> {
        let mut record = self.object(fields).into_bytes();
        let (at, byte) =
            (self.dice.below(record.len()), self.dice.pick(b"{}[]\",:\\ 0-.en\x0c\xff"));
        match self.dice.below(16) {
            0 => record.truncate(at),
            1 => record[at] = byte,
            2 => record.insert(at, byte),
            3 => drop(record.remove(at)),
            4 => record.push(byte),
            _ => {}
        }
        record
    }
}

/// What the documented rules make of `raw`, or `None` if they refuse it.
fn expected(raw: &RawValue, data_type: &DataType) -> Option<Value> {
    let value: Value = serde_json::from_str(raw.get()).unwrap();
    let text = value.as_str().unwrap_or(raw.get());
    match (data_type, &value) {
        (_, Value::Null) => Some(Value::Null),
        (DataType::Struct(fields), Value::Object(_)) => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(raw.get()).unwrap();
            let member = |name: &String| members.get(name).or(members.get(&name.to_uppercase()));
            let values = fields.iter().map(|field| match member(field.name()) {
                Some(raw) => expected(raw, field.data_type()),
                None => Some(Value::Null),
            });
            values.collect()
        }
        (DataType::List(item), Value::Array(_)) => {
            let items: Vec<&RawValue> = serde_json::from_str(raw.get()).unwrap();
            items.iter().map(|raw| expected(raw, item.data_type())).collect()
        }
        (DataType::Struct(_) | DataType::List(_), _) | (_, Value::Object(_) | Value::Array(_)) => {
            None
        }
        (DataType::Utf8, _) => Some(json!(text)),
        (DataType::Boolean, Value::String(_)) if matches!(text, "0" | "1") => {
            Some(json!((text == "1").to_string()))
        }
        (DataType::Boolean, _) => Some(json!(text.trim().parse::<bool>().ok()?.to_string())),
        (DataType::Float64, _) => Some(json!(text.trim().parse::<f64>().ok()?)),
        (integer, _) => {
            let whole = |float: &f64| float.fract() == 0.0;
            let float = text.trim().parse().ok().filter(whole)?;
            let digits = text.trim().trim_end_matches(".0");
            let number = digits.parse::<i128>().unwrap_or(float as i128);
            let fits = match integer {
                DataType::Int8 => i8::try_from(number).is_ok(),
                DataType::Int64 => i64::try_from(number).is_ok(),
                DataType::UInt16 => u16::try_from(number).is_ok(),
                _ => u64::try_from(number).is_ok(),
            };
            fits.then(|| json!(number.to_string()))
        }
    }
}

fn actual(array: &dyn Array, row: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Struct(_) => array.as_struct().columns().iter().map(|c| actual(c, row)).collect(),
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|item| actual(&items, item)).collect()
        }
        DataType::Float64 => json!(array.as_primitive::<Float64Type>().value(row)),
        _ => json!(array_value_to_string(array, row).unwrap()),
    }
}

#[test]
fn agrees_with_serde_json() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..300 {
        let mut dice = Dice::new(seed);
        let fields = random_fields(&mut dice, 2);
        let used: Vec<_> = (0..fields.len()).filter(|_| !dice.one_in(4)).collect();
        let row_type = DataType::Struct(used.iter().map(|&index| fields[index].clone()).collect());
        let schema = Arc::new(Schema::new(fields.clone()));
        let mut decoder = Decoding::new(Format::Json, schema, &used).unwrap().messages();
        let (space, steadiness) = (dice.pick(SPACES), dice.pick(&[6, 30, 1000]));
        let mut producer = Producer { dice, space, steadiness };

        for _ in 0..2 {
            let records = (0..20).map(|_| producer.record(&fields)).collect();
            let decoded = decoder.decode(&records).unwrap();
            let rows = StructArray::from(decoded.rows);
            rows.to_data().validate_full().unwrap();
            let mut rows = (0..rows.len()).map(|row| actual(&rows, row));
            for (index, record) in records.iter().enumerate() {
                let failure = decoded.failures.iter().find(|failure| failure.index == index);
                let row = failure.is_none().then(|| rows.next().unwrap());
                let text = String::from_utf8_lossy(record);
                let oracle = match serde_json::from_slice(record) {
                    Ok(Value::Object(_)) => {
                        expected(serde_json::from_str(&text).unwrap(), &row_type)
                    }
                    // Values that nobody wants are not checked for their encoding or range.
                    Err(error) if error.to_string().contains("number out of range") => continue,
                    Err(_)
                        if serde_json::from_str::<&RawValue>(&text).is_ok()
                            && text.contains('\u{fffd}') =>
                    {
                        continue;
                    }
                    _ => None,
                };
                assert_eq!(row, oracle, "seed {seed}: {text} as {row_type}: {failure:?}");
                *(if row.is_some() { &mut accepted } else { &mut refused }) += 1;
            }
        }
    }
    assert!(accepted > 3000 && refused > 3000, "{accepted} accepted, {refused} refused");
}
