//! Finds the name that a user meant.

use arrow::datatypes::Schema;

use crate::SqlError;
use crate::error::Result;

/// The column called `name`, or the only one that differs from it just in letter case.
pub(crate) fn resolve_column<'a>(schema: &'a Schema, name: &str) -> Result<&'a str> {
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    if let Some(exact) = names().find(|column| *column == name) {
        return Ok(exact);
    }
    let lowercase = name.to_lowercase();
    match names().filter(|column| column.to_lowercase() == lowercase).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => Err(SqlError(format!("there is no column `{name}`{}", suggestion(name, names())))),
        ref several => Err(SqlError(format!(
            "`{name}` could be `{}`; write it in the same letter case",
            several.join("` or `")
        ))),
    }
}

/// The end of a sentence about an unknown name: the nearest known one, or else all of them.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 12;
    let known: Vec<_> = known.into_iter().collect();
    let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().min_by_key(|other| distance(other)) {
        None => String::new(),
        Some(nearest) if distance(nearest) <= name.len().div_ceil(4) => {
            format!("; did you mean `{nearest}`?")
        }
        Some(_) if known.len() > MOST_LISTED => {
            format!("; there are `{}` and more", known[..MOST_LISTED].join("`, `"))
        }
        Some(_) => format!("; choose from `{}`", known.join("`, `")),
    }
}
