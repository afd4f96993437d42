//! From one parameter as it is written to its typed value.

use arrow::datatypes::DataType;
use millrace_crds::AnyValue;
use millrace_formats::parse_timestamp;
use millrace_sql::{ScalarValue, TIMESTAMP, parse_type, type_name};
use serde_json::Value;

use crate::error::{At, Result};
use crate::parameters::scalar_text;
use crate::secrets::STAND_IN;

/// A parameter's value.
#[derive(Clone)]
pub(crate) struct Binding {
    pub text: String,
    pub value: ScalarValue,
    pub is_secret: bool,
}

/// A parameter that awaits its value. Without a type, it takes that of the value as it is written.
pub(crate) struct Declaration(Option<DataType>);

impl Declaration {
    pub fn new(
        name: &str,
        declared: Option<&str>,
        default: Option<&AnyValue>,
        at: &At,
    ) -> Result<Self> {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
            return Err(
                at.error("a parameter's name is letters, digits and `_`, and starts with no digit")
            );
        }
        let declared = declared.map(|name| at.key("type").check(parse_type(name))).transpose()?;
        Ok(Self(declared.or_else(|| default.map(|default| written_type(&default.0)))))
    }

    pub fn or_type_of(self, value: Option<&ScalarValue>) -> Self {
        Self(self.0.or_else(|| value.map(ScalarValue::data_type)))
    }

    pub fn bind(self, given: &Value, at: &At) -> Result<Binding> {
        let data_type = self.0.unwrap_or_else(|| written_type(given));
        if given.is_f64() && matches!(data_type, DataType::Utf8 | DataType::Decimal128(..)) {
            return Err(at.error("YAML may round this number or drop its zeros; put it in quotes"));
        }
        let text = scalar_text(given, at)?;
        let value = at.check(parse(&text, &data_type))?;
        Ok(Binding { text, value, is_secret: false })
    }

    /// Binds a Secret's text or, where that is not known, a stand-in of the same type.
    pub fn bind_secret(self, text: Option<&str>, at: &At) -> Result<Binding> {
        let data_type = self.0.unwrap_or(DataType::Utf8);
        let value = match (parse(text.unwrap_or(STAND_IN), &data_type), text) {
            (Ok(value), _) => value,
            (Err(_), None) => at.check(ScalarValue::new_default(&data_type))?,
            (Err(_), Some(_)) => {
                let expected = type_name(&data_type);
                return Err(at.error(format!("the Secret's value is not a {expected}")));
            }
        };
        Ok(Binding { text: text.unwrap_or(STAND_IN).to_owned(), value, is_secret: true })
    }
}

fn written_type(value: &Value) -> DataType {
    match value {
        Value::Bool(_) => DataType::Boolean,
        Value::Number(number) if number.is_i64() => DataType::Int64,
        Value::Number(_) => DataType::Float64,
        _ => DataType::Utf8,
    }
}

fn parse(text: &str, data_type: &DataType) -> Result<ScalarValue, String> {
    if *data_type == TIMESTAMP {
        let time = parse_timestamp(text).map_err(|error| error.to_string())?;
        return Ok(ScalarValue::TimestampNanosecond(Some(time), None));
    }
    ScalarValue::try_from_string(text.to_owned(), data_type)
        .map_err(|_| format!("this is not a {}", type_name(data_type)))
}
