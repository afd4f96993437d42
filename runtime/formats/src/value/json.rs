//! Values as JSON text, which is how the type `json` travels in these formats.

use serde::de::IgnoredAny;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::{Misfit, Value};
use crate::decode::compact;

impl Value<'_> {
    pub fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Boolean(*value),
            Json::Number(number) => (number.as_i128().map(Self::Integer))
                .or(number.as_f64().map(Self::Double))
                .unwrap_or_default(),
            Json::String(text) => Self::text(text.clone()),
            Json::Array(items) => Self::List(items.iter().map(Self::from_json).collect()),
            Json::Object(members) => {
                let entry =
                    |(key, value): (&String, _)| (Self::text(key.clone()), Self::from_json(value));
                Self::Entries(members.iter().map(entry).collect())
            }
        }
    }

    /// What this spells if it is JSON text, and otherwise itself.
    pub fn unpacked(self) -> Self {
        match &self {
            Self::Text(text) if let Ok(json) = serde_json::from_str(text) => Self::from_json(&json),
            _ => self,
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("keys are text, and numbers are well formed")
    }

    /// The compact text for a column of the type `json`. Text is taken to be JSON already.
    pub(super) fn json_text(&self) -> Result<String, Misfit> {
        let Self::Text(text) = self else { return Ok(self.to_json()) };
        match serde_json::from_str::<IgnoredAny>(text) {
            Ok(_) => Ok(String::from_utf8_lossy(&compact(text.as_bytes())).into_owned()),
            Err(_) => Err(self.is_not("JSON; declare the column as a string")),
        }
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Boolean(value) => value.serialize(serializer),
            Self::Integer(value) => value.serialize(serializer),
            Self::Single(value) => value.serialize(serializer),
            Self::Double(value) => value.serialize(serializer),
            Self::Decimal(0, ..0) => 0.serialize(serializer),
            Self::Decimal(..) => RawValue::from_string(self.to_string())
                .map_err(Error::custom)?
                .serialize(serializer),
            Self::Date(_) | Self::Timestamp(_) | Self::Text(_) | Self::Bytes(_) => {
                serializer.collect_str(self)
            }
            Self::List(items) => items.serialize(serializer),
            Self::Entries(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key.to_string(), value)))
            }
        }
    }
}
