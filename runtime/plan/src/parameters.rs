//! The values of a job's parameters, and the settings that may hold them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use arrow::datatypes::{DataType, SchemaRef};
use millrace_crds::{Count, Parameter};
use millrace_formats::parse_timestamp;
use millrace_sql::{Parameters, ScalarValue, Scope, TIMESTAMP, parse_type, suggestion, type_name};
use serde_json::Value;

use crate::error::{At, Result};
use crate::span;

/// Each parameter, as text for `$(NAME)` and as a typed value for `$NAME`.
#[derive(Default)]
pub(crate) struct Bindings {
    texts: BTreeMap<String, String>,
    values: Parameters,
}

impl Bindings {
    pub fn new(parameters: &BTreeMap<String, Parameter>, at: &At) -> Result<Self> {
        let mut bindings = Self::default();
        for (name, parameter) in parameters {
            let (text, value) = bind(name, parameter, &at.key(name))?;
            bindings.texts.insert(name.clone(), text);
            bindings.values.insert(name.clone(), value);
        }
        Ok(bindings)
    }

    /// What SQL over rows of `schema` can see.
    pub fn scope(&self, schema: &SchemaRef, at: &At) -> Result<Scope<'_>> {
        at.check(Scope::new(schema.clone(), &self.values))
    }

    /// A setting with each `$(NAME)` filled in. `$$(` stands for `$(` itself.
    pub fn text(&self, setting: &str, at: &At) -> Result<String> {
        let mut filled = String::new();
        let mut rest = setting;
        while let Some((before, after)) = rest.split_once("$(") {
            filled.push_str(before);
            if before.ends_with('$') {
                filled.push('(');
                rest = after;
                continue;
            }
            let (name, after) =
                after.split_once(')').ok_or_else(|| at.error("`$(` is not closed"))?;
            filled.push_str(self.texts.get(name).ok_or_else(|| {
                let hint = suggestion(name, self.texts.keys().map(String::as_str));
                at.error(format!("`$({name})` is not among the job's `parameters`{hint}"))
            })?);
            rest = after;
        }
        Ok(filled + rest)
    }

    pub fn texts(&self, settings: &[String], at: &At) -> Result<Vec<String>> {
        settings.iter().enumerate().map(|(index, text)| self.text(text, &at.index(index))).collect()
    }

    pub fn span(&self, setting: &str, at: &At) -> Result<Duration> {
        at.check(span::parse(&self.text(setting, at)?))
    }

    /// A span that is not zero.
    pub fn period(&self, setting: &str, at: &At) -> Result<Duration> {
        let span = self.span(setting, at)?;
        if span.is_zero() { Err(at.error("this span must be longer than zero")) } else { Ok(span) }
    }

    pub fn count(&self, setting: &Count, allowed: RangeInclusive<i64>, at: &At) -> Result<i64> {
        let text = match setting {
            Count::Number(number) => number.to_string(),
            Count::Text(text) => self.text(text, at)?,
        };
        text.trim().parse().ok().filter(|number| allowed.contains(number)).ok_or_else(|| {
            let (least, most) = allowed.into_inner();
            at.error(format!("`{text}` is not a whole number from {least} to {most}"))
        })
    }
}

/// A scalar as it is written, without quotes.
pub(crate) fn scalar_text(value: &Value, at: &At) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(at.error("this must be a string, a number or a boolean")),
    }
}

fn bind(name: &str, parameter: &Parameter, at: &At) -> Result<(String, ScalarValue)> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
        return Err(
            at.error("a parameter's name is letters, digits and `_`, and starts with no digit")
        );
    }
    let (given, given_at) = match (&parameter.value, &parameter.default) {
        (Some(value), _) => (value, at.key("value")),
        (None, Some(default)) => (default, at.key("default")),
        (None, None) => {
            return Err(at.error(format!(
                "this parameter has no value; give it `value` or `default`, or use `--set {name}=...`"
            )));
        }
    };
    let data_type = match (&parameter.data_type, &parameter.default.as_ref().unwrap_or(given).0) {
        (Some(declared), _) => at.key("type").check(parse_type(declared))?,
        (None, Value::Bool(_)) => DataType::Boolean,
        (None, Value::Number(number)) if number.is_i64() => DataType::Int64,
        (None, Value::Number(_)) => DataType::Float64,
        (None, _) => DataType::Utf8,
    };
    if given.0.is_f64() && matches!(data_type, DataType::Utf8 | DataType::Decimal128(..)) {
        return Err(
            given_at.error("YAML may round this number or drop its zeros; put it in quotes")
        );
    }
    let text = scalar_text(&given.0, &given_at)?;
    let value = match data_type == TIMESTAMP {
        true => {
            ScalarValue::TimestampNanosecond(Some(given_at.check(parse_timestamp(&text))?), None)
        }
        false => ScalarValue::try_from_string(text.clone(), &data_type)
            .map_err(|_| given_at.error(format!("this is not a {}", type_name(&data_type))))?,
    };
    Ok((text, value))
}
