//! Functions that build and inspect JSON.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType::{Int64, Utf8};
use datafusion_common::{Result, exec_err};
use datafusion_expr::ScalarUDF;
use datafusion_expr::TypeSignature::{Any, Exact, Nullary, OneOf, VariadicAny};
use millrace_formats::{json_column, json_elements, json_texts, json_type, to_json};

use crate::functions::define;

pub(crate) fn all() -> [Arc<ScalarUDF>; 6] {
    let any_values = || OneOf(vec![Nullary, VariadicAny]);
    let one_json = || Exact(vec![json_type()]);
    [
        define("to_json", Any(1), json_type(), |values| Ok(json_column(to_json(&values[0])?))),
        define("json_array", any_values(), json_type(), arrays),
        define("json_object", any_values(), json_type(), objects),
        define("json_format", one_json(), Utf8, |json| Ok(Arc::new(json_texts(&json[0])))),
        define("json_typeof", one_json(), Utf8, kinds),
        define("json_array_length", one_json(), Int64, lengths),
    ]
}

fn arrays(elements: &[ArrayRef]) -> Result<ArrayRef> {
    let elements = elements.iter().map(to_json).collect::<Result<Vec<_>, _>>()?;
    Ok(enclose(&elements, ['[', ']'], |_| ','))
}

fn objects(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let (members, []) = arguments.as_chunks() else {
        return exec_err!("`json_object` takes a value after each key");
    };
    let mut parts = Vec::new();
    for [keys, values] in members {
        if keys.logical_null_count() > 0 {
            return exec_err!("a key of `json_object` is null");
        }
        parts.extend([to_json(&cast(keys, &Utf8)?)?, to_json(values)?]);
    }
    Ok(enclose(&parts, ['{', '}'], |index| if index % 2 == 0 { ',' } else { ':' }))
}

/// Each row's `parts` in brackets. `separator` gives what stands before a part after the first.
fn enclose(
    parts: &[StringArray],
    [open, close]: [char; 2],
    separator: fn(usize) -> char,
) -> ArrayRef {
    let text = |row| {
        let mut text = String::from(open);
        for (index, part) in parts.iter().enumerate() {
            text.extend((index > 0).then(|| separator(index)));
            text.push_str(if part.is_valid(row) { part.value(row) } else { "null" });
        }
        text.push(close);
        text
    };
    json_column(StringArray::from_iter_values((0..parts.first().map_or(1, Array::len)).map(text)))
}

fn kinds(json: &[ArrayRef]) -> Result<ArrayRef> {
    let kind = |text: &str| match text.as_bytes() {
        [b'{', ..] => "object",
        [b'[', ..] => "array",
        [b'"', ..] => "string",
        [b't' | b'f', ..] => "boolean",
        _ => "number",
    };
    Ok(Arc::new(json_texts(&json[0]).iter().map(|text| text.map(kind)).collect::<StringArray>()))
}

fn lengths(json: &[ArrayRef]) -> Result<ArrayRef> {
    let length = |text: &str| text.starts_with('[').then(|| json_elements(text).count() as i64);
    Ok(Arc::new(json_texts(&json[0]).iter().map(|text| length(text?)).collect::<Int64Array>()))
}
