//! The names of the Kubernetes objects that a job refers to.
//!
//! They become parts of paths and URLs, so none is used before it has passed here.

use millrace_crds::KeyRef;

use crate::error::{At, Result};

const MAX_NAME_BYTES: usize = 253;

pub(crate) fn check_name(name: &str, at: &At) -> Result<()> {
    let is_edge = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_edge)
            && label.ends_with(is_edge)
            && label.chars().all(|c| is_edge(c) || c == '-')
    };
    if name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(at.error(format!(
        "{name:?} cannot name a Kubernetes object; use lower-case letters, digits, and inner \
         hyphens and dots"
    )))
}

/// Checks a key of a ConfigMap or Secret, which is also the name of a file.
pub(crate) fn check_key(key: &str, at: &At) -> Result<()> {
    let is_plain = key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_special = key == "." || key.starts_with("..");
    if is_plain && !is_special && (1..=MAX_NAME_BYTES).contains(&key.len()) {
        return Ok(());
    }
    Err(at.error(format!("{key:?} is not allowed here; use letters, digits, `-`, `_` and `.`")))
}

pub(crate) fn check_key_ref(KeyRef { name, key }: &KeyRef, at: &At) -> Result<()> {
    check_name(name, &at.key("name"))?;
    check_key(key, &at.key("key"))
}
