//! All use of `serde_yaml`, which is no longer maintained and so stays replaceable.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

/// Text that is not YAML.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// What the parser met.
    pub message: String,
    /// The line, from 1.
    pub line: Option<usize>,
}

/// One level of the way into a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Level {
    /// A key of a mapping.
    Key(String),
    /// An item of a list.
    Index(usize),
}

/// The documents of a file as JSON, which is also how they reach the API server.
pub fn documents(text: &str) -> Result<Vec<serde_json::Value>, SyntaxError> {
    let parse = |document| {
        let mut value = serde_yaml::Value::deserialize(document)?;
        value.apply_merge()?;
        Ok(value)
    };
    let as_json = |parsed: Result<_, serde_yaml::Error>| {
        let value = parsed.map_err(|error| SyntaxError {
            message: error.to_string(),
            line: error.location().map(|location| location.line()),
        })?;
        serde_json::to_value(value)
            .map_err(|error| SyntaxError { message: error.to_string(), line: None })
    };
    serde_yaml::Deserializer::from_str(text).map(parse).map(as_json).collect()
}

/// The line of a place in a document, or of its nearest ancestor that is written down.
pub fn line_of(text: &str, document: usize, path: &[Level]) -> Option<usize> {
    (0..=path.len()).rev().find_map(|depth| {
        let document = serde_yaml::Deserializer::from_str(text).nth(document)?;
        Some(Seek(&path[..depth]).deserialize(document).err()?.location()?.line())
    })
}

/// A value as YAML.
pub fn to_string(value: &impl Serialize) -> String {
    serde_yaml::to_string(value).expect("Kubernetes objects have only text keys")
}

/// Walks a path and fails at its end, as errors are all that `serde_yaml` gives a location to.
struct Seek<'a>(&'a [Level]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let [Level::Key(name), rest @ ..] = self.0 else { return Err(de::Error::custom("here")) };
        while let Some(matches) = map.next_key_seed(Key { name, is_goal: rest.is_empty() })? {
            if matches {
                map.next_value_seed(Seek(rest))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let [Level::Index(index), rest @ ..] = self.0 else {
            return Err(de::Error::custom("here"));
        };
        for _ in 0..*index {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Seek(rest))?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }
}

/// Tells whether a key is `name`. At the goal it fails instead, to give the key's own line.
struct Key<'a> {
    name: &'a str,
    is_goal: bool,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<bool, D::Error> {
        input.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        match key == self.name {
            true if self.is_goal => Err(E::custom("here")),
            matches => Ok(matches),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const TEXT: &str =
        "a: 1\n---\nsteps:\n  - name: one\n  - name: two\n    sink:\n      print: {}\n";

    fn key(name: &str) -> Level {
        Level::Key(name.to_owned())
    }

    #[test]
    fn finds_the_line_of_a_key_in_a_later_document() {
        assert_eq!(line_of(TEXT, 1, &[key("steps"), Level::Index(1), key("sink")]), Some(6));
    }

    #[test]
    fn falls_back_to_the_nearest_ancestor_of_a_missing_key() {
        assert_eq!(line_of(TEXT, 1, &[key("steps"), Level::Index(1), key("from")]), Some(5));
    }

    #[test]
    fn applies_merge_keys() {
        let merged = documents("a: &base {x: 1}\nb: {<<: *base, z: 2}").unwrap();
        assert_eq!(merged[0]["b"], json!({"x": 1, "z": 2}));
    }

    #[test]
    fn refuses_a_repeated_key() {
        let error = documents("a: 1\na: 2").unwrap_err();
        assert!(error.message.contains("duplicate"), "{error}");
    }
}
