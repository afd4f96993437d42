//! `regexp_extract(text, pattern [, group])`

use std::iter::zip;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringBuilder};
use arrow::datatypes::DataType::{Int64, Utf8};
use arrow::datatypes::Int64Type;
use datafusion_common::{Result, exec_datafusion_err, exec_err};
use datafusion_expr::{ScalarUDF, TypeSignature};
use regex::{CaptureLocations, Regex};

use super::define;

pub(super) fn extract() -> Arc<ScalarUDF> {
    let forms = [vec![Utf8, Utf8], vec![Utf8, Utf8, Int64]].map(TypeSignature::Exact);
    define("regexp_extract", TypeSignature::OneOf(forms.into()), Utf8, extract_all)
}

fn extract_all(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (texts, patterns) = (arguments[0].as_string::<i32>(), arguments[1].as_string::<i32>());
    let groups = match arguments.get(2) {
        Some(groups) => groups.as_primitive::<Int64Type>().clone(),
        None => Int64Array::from_value(0, texts.len()),
    };
    let mut results = StringBuilder::with_capacity(texts.len(), 0);
    // Nearly always, every row has the same pattern.
    let mut last: Option<Matcher> = None;
    for row in zip(zip(texts, patterns), &groups) {
        let ((Some(text), Some(pattern)), Some(group)) = row else {
            results.append_null();
            continue;
        };
        let matcher = match &mut last {
            Some(matcher) if matcher.regex.as_str() == pattern => matcher,
            other => other.insert(Matcher::new(pattern)?),
        };
        results.append_option(matcher.extract(text, group)?);
    }
    Ok(Arc::new(results.finish()))
}

struct Matcher {
    regex: Regex,
    groups: CaptureLocations,
}

impl Matcher {
    fn new(pattern: &str) -> Result<Self> {
        let regex = Regex::new(pattern).map_err(|error| exec_datafusion_err!("{error}"))?;
        Ok(Self { groups: regex.capture_locations(), regex })
    }

    fn extract<'a>(&mut self, text: &'a str, group: i64) -> Result<Option<&'a str>> {
        let Some(group) = usize::try_from(group).ok().filter(|&n| n < self.groups.len()) else {
            return exec_err!("the pattern `{}` has no group {group}", self.regex);
        };
        let found = self.regex.captures_read(&mut self.groups, text);
        Ok(found.and_then(|_| self.groups.get(group)).map(|(start, end)| &text[start..end]))
    }
}
