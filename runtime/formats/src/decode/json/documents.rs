//! Reading the values of `json` columns, for SQL. Their texts are known to be valid and compact.

use std::borrow::Cow;
use std::iter;

use arrow::array::{Array, ArrayRef, StringArray, StringBuilder};
use arrow::datatypes::{DataType, Field};
use jiter::Jiter;

use super::node::{Node, skip};
use super::shape::{Action, Shape};
use crate::Rules;
use crate::decode::names::Names;

/// Whether [`from_json`] can give values of this type.
pub fn is_json_readable(data_type: &DataType) -> bool {
    node(data_type).is_some()
}

/// The values that `texts` spell, which need not be valid. One that does not fit is an error,
/// unless `misfits_are_null`.
pub fn from_json(
    texts: &StringArray,
    data_type: &DataType,
    misfits_are_null: bool,
) -> Result<ArrayRef, String> {
    let mut node = node(data_type).ok_or_else(|| format!("JSON cannot give a {data_type}"))?;
    for text in texts {
        let text = text.unwrap_or("null").as_bytes();
        match node.read_all(text) {
            Ok(()) => {}
            Err(_) if misfits_are_null => node.push_null(),
            Err(fault) => return Err(fault.explain_value(text)),
        }
    }
    Ok(node.finish())
}

fn node(data_type: &DataType) -> Option<Node> {
    Node::new(&Field::new("", data_type.clone(), true), &Rules::default())
}

/// For each of `keys`, which are distinct, its value in each document. They are all found in one
/// pass, in which documents that look alike cost as little as records do.
pub fn json_members(documents: &StringArray, keys: &[String]) -> Vec<StringArray> {
    let mut shape = Shape::new(Names::exactly(keys), keys.len(), &Vec::from_iter(0..keys.len()));
    let builder = |_| StringBuilder::with_capacity(documents.len(), 0);
    let mut columns: Vec<_> = keys.iter().map(builder).collect();
    let mut values = vec![None; keys.len()];
    for document in documents {
        if let Some(object) = document.filter(|text| text.starts_with('{')) {
            find_members(&mut shape, object, &mut values);
        }
        for (column, value) in iter::zip(&mut columns, &mut values) {
            column.append_option(value.take());
        }
    }
    columns.iter_mut().map(StringBuilder::finish).collect()
}

fn find_members<'a>(shape: &mut Shape, mut text: &'a str, values: &mut [Option<&'a str>]) {
    for gap in 0.. {
        let Ok((action, rest)) = shape.cross(gap, text.as_bytes()) else { return };
        let Some((value, rest)) = split_value(&text[text.len() - rest.len()..]) else { return };
        match action {
            Action::Fill { column, .. } => values[column] = non_null(value),
            Action::Skip => {}
            Action::Close { .. } => return,
        }
        text = rest;
    }
}

/// The value of `key`, if `document` is an object. Of repeated keys, the last wins.
pub fn json_member<'a>(document: &'a str, key: &str) -> Option<&'a str> {
    let mut parser = Jiter::new(document.as_bytes());
    let mut is_wanted = parser.next_object().ok()?.map(|name| name == key);
    let mut found = None;
    while let Some(is_it) = is_wanted {
        let start = parser.current_index();
        parser.next_skip().ok()?;
        if is_it {
            found = non_null(&document[start..parser.current_index()]);
        }
        is_wanted = parser.next_key().ok()?.map(|name| name == key);
    }
    found
}

/// The elements of `document`, of which there are none unless it is an array.
pub fn json_elements(document: &str) -> impl Iterator<Item = Option<&str>> {
    let mut rest = document.strip_prefix('[');
    iter::from_fn(move || {
        let (element, after) = split_value(rest?)?;
        rest = after.strip_prefix(',');
        Some(non_null(element))
    })
}

/// The content of a string, or the text of any other value.
pub fn json_unquoted(value: &str) -> Result<Cow<'_, str>, String> {
    match value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        None => Ok(Cow::Borrowed(value)),
        Some(content) if !content.contains('\\') => Ok(Cow::Borrowed(content)),
        Some(_) => match Jiter::new(value.as_bytes()).next_str() {
            Ok(content) => Ok(Cow::Owned(content.to_owned())),
            Err(error) => Err(format!("a JSON string is not text: {}", error.error_type)),
        },
    }
}

#[inline(always)]
fn split_value(text: &str) -> Option<(&str, &str)> {
    if text.is_empty() {
        return None;
    }
    Some(text.split_at(text.len() - skip(text.as_bytes()).ok()?.len()))
}

fn non_null(value: &str) -> Option<&str> {
    (value != "null").then_some(value)
}
