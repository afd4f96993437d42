//! Keeps the values of parameters that come from Secrets out of all that this process says.
//!
//! The planner's messages cannot hold one. Those of a running job can, as when a library names
//! the address that it failed to reach, or the operands of an expression that failed.

use std::sync::{PoisonError, RwLock};

const MASK: &str = "[secret]";

/// A message may quote just a part of a value, such as the token in a URL. Shorter parts are
/// words like `https`.
const SHORTEST_PART: usize = 8;

/// Longest first, so that masking one leaves no rest of another.
static CONCEALED: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Masks `value` in all that [`redact`] is given from now on.
pub fn conceal(value: &str) {
    let parts = value.split(|c: char| !c.is_alphanumeric());
    let parts = parts.filter(|part| part.len() >= SHORTEST_PART);
    let mut concealed = CONCEALED.write().unwrap_or_else(PoisonError::into_inner);
    for text in parts.chain([value]).filter(|text| !text.is_empty()) {
        // URLs come back with their hosts in lower case.
        concealed.extend([text.to_owned(), text.to_lowercase()]);
    }
    concealed.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
    concealed.dedup();
}

/// The same text without any concealed value.
pub fn redact(text: &str) -> String {
    let concealed = CONCEALED.read().unwrap_or_else(PoisonError::into_inner);
    concealed.iter().fold(text.to_owned(), |text, value| text.replace(value, MASK))
}
