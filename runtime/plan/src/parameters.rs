//! The values of parameters, and the settings that may hold them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use millrace_crds::{AnyValue, CompositeParameter, Count};
use millrace_sql::{Parameters, Scope, suggestion};
use serde_json::Value;

use crate::binding::{Binding, Declaration};
use crate::error::{At, Result};
use crate::secrets::Secrets;
use crate::span;
use crate::submission::{Kept, Submission};

/// Each level of composites could otherwise multiply the size of a value.
const MAX_FILLED_BYTES: usize = 1 << 20;

/// The parameters that a step sees: as text for `$(NAME)`, and as typed values for `$NAME`.
#[derive(Clone)]
pub(crate) struct Bindings {
    bound: BTreeMap<String, Binding>,
    values: Parameters,
    pub secrets: Arc<Secrets>,
}

impl Bindings {
    /// Those of the job itself.
    pub fn new(job: &Submission, secrets: Arc<Secrets>) -> Result<Self> {
        let mut bindings = Self { bound: BTreeMap::new(), values: Parameters::new(), secrets };
        for (name, parameter) in &job.spec.parameters {
            let at = At::spec().key("parameters").key(name);
            let (value, default) = (parameter.value.as_ref(), parameter.default.as_ref());
            let declared = Declaration::new(name, parameter.data_type.as_deref(), default, &at)?;
            let binding = match (Kept::of(parameter, &at)?, value, default) {
                (Some((Kept::InConfigMap(key), at)), ..) => {
                    let text = job.text_of(key, &at)?.trim_end_matches(['\r', '\n']);
                    declared.bind(&text.into(), &at)?
                }
                (Some((Kept::InSecret(key), at)), ..) => {
                    bindings.secrets.note(&key.name, &at)?;
                    declared.bind_secret(bindings.secrets.value_of(name), &at)?
                }
                (None, Some(value), _) => declared.bind(&value.0, &at.key("value"))?,
                (None, None, Some(default)) => declared.bind(&default.0, &at.key("default"))?,
                (None, None, None) => {
                    return Err(at.error(format!(
                        "this parameter has no value; give it `value`, `valueFrom` or `default`, \
                         or use `--set {name}=...`"
                    )));
                }
            };
            bindings.insert(name, binding);
        }
        Ok(bindings)
    }

    /// Adds a composite's parameter, with what a use has `given` among the parameters of `user`.
    pub fn pass(
        &mut self,
        name: &str,
        (parameter, at): (&CompositeParameter, &At),
        (given, given_at): (Option<&AnyValue>, &At),
        user: &Self,
    ) -> Result<()> {
        let default = parameter.default.as_ref();
        let declared = Declaration::new(name, parameter.data_type.as_deref(), default, at)?;
        let binding = match (given, default) {
            (Some(AnyValue(Value::String(setting))), _) => {
                let passed_on = setting.strip_prefix("$(").and_then(|rest| rest.strip_suffix(')'));
                let passed_on = passed_on.and_then(|name| user.values.get(name));
                let declared = declared.or_type_of(passed_on);
                match user.fill(setting, given_at)? {
                    (text, false) => declared.bind(&text.into(), given_at)?,
                    (text, true) => {
                        let text = self.secrets.are_known().then_some(&*text);
                        declared.bind_secret(text, given_at)?
                    }
                }
            }
            (Some(AnyValue(value)), _) => declared.bind(value, given_at)?,
            (None, Some(AnyValue(default))) => declared.bind(default, &at.key("default"))?,
            (None, None) => return Err(given_at.error("give this parameter a value")),
        };
        self.insert(name, binding);
        Ok(())
    }

    fn insert(&mut self, name: &str, binding: Binding) {
        self.values.insert(name.to_owned(), binding.value.clone());
        self.bound.insert(name.to_owned(), binding);
    }

    /// What SQL over rows of `schema` can see.
    pub fn scope(&self, schema: &SchemaRef, at: &At) -> Result<Scope<'_>> {
        at.check(Scope::new(schema.clone(), &self.values))
    }

    /// A setting with each `$(NAME)` filled in. `$$(` stands for `$(` itself.
    pub fn text(&self, setting: &str, at: &At) -> Result<String> {
        match self.fill(setting, at)? {
            (text, false) => Ok(text),
            (text, true) => self.secrets.admit(text, at),
        }
    }

    /// The text, and whether part of it comes from a Secret.
    fn fill(&self, setting: &str, at: &At) -> Result<(String, bool)> {
        let (mut filled, mut is_secret) = (String::new(), false);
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
            let binding = self.bound.get(name).ok_or_else(|| {
                let hint = suggestion(name, self.bound.keys().map(String::as_str));
                at.error(format!("`$({name})` is not among the job's `parameters`{hint}"))
            })?;
            filled.push_str(&binding.text);
            if filled.len() > MAX_FILLED_BYTES {
                return Err(at.error(format!("this would grow past {MAX_FILLED_BYTES} bytes")));
            }
            is_secret |= binding.is_secret;
            rest = after;
        }
        Ok((filled + rest, is_secret))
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
