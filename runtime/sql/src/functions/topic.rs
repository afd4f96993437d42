//! The levels of MQTT topics.

use std::iter::zip;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, StringArray};
use arrow::datatypes::DataType::{Boolean, Int64, Utf8};
use arrow::datatypes::Int64Type;
use datafusion_common::{Result, exec_err};
use datafusion_expr::{ScalarUDF, TypeSignature};

use super::define;

/// `topic_level(topic, n)`
pub(super) fn level() -> Arc<ScalarUDF> {
    define("topic_level", TypeSignature::Exact(vec![Utf8, Int64]), Utf8, |arguments| {
        let rows = zip(arguments[0].as_string::<i32>(), arguments[1].as_primitive::<Int64Type>());
        let levels = rows.map(|(topic, n)| topic.zip(n).map_or(Ok(None), |(t, n)| nth_level(t, n)));
        Ok(Arc::new(levels.collect::<Result<StringArray>>()?))
    })
}

fn nth_level(topic: &str, n: i64) -> Result<Option<&str>> {
    let skipped = n.unsigned_abs().saturating_sub(1) as usize;
    match n {
        0 => exec_err!("a topic's levels count from 1, or from -1 at its end"),
        1.. => Ok(topic.split('/').nth(skipped)),
        _ => Ok(topic.rsplit('/').nth(skipped)),
    }
}

/// `topic_matches(topic, filter)`
pub(super) fn matches() -> Arc<ScalarUDF> {
    define("topic_matches", TypeSignature::Exact(vec![Utf8, Utf8]), Boolean, |arguments| {
        let rows = zip(arguments[0].as_string::<i32>(), arguments[1].as_string::<i32>());
        let verdicts =
            rows.map(|(topic, filter)| topic.zip(filter).map(|(t, f)| is_match(t, f)).transpose());
        Ok(Arc::new(verdicts.collect::<Result<BooleanArray>>()?))
    })
}

/// As section 4.7 of MQTT's specification has it.
fn is_match(topic: &str, filter: &str) -> Result<bool> {
    let mut levels = topic.split('/');
    let mut patterns = filter.split('/').peekable();
    let mut fits = !(topic.starts_with('$') && filter.starts_with(['+', '#']));
    while let Some(pattern) = patterns.next() {
        match pattern {
            "#" if patterns.peek().is_none() => return Ok(fits),
            "+" => fits &= levels.next().is_some(),
            _ if pattern.contains(['+', '#']) => {
                return exec_err!(
                    "`{filter}` is not a topic filter: `+` fills a level, and `#` the last level"
                );
            }
            _ => fits &= levels.next() == Some(pattern),
        }
    }
    Ok(fits && levels.next().is_none())
}
