//! JSON text without the whitespace between its tokens.

use std::borrow::Cow;

use memchr::memchr2;

/// `json` must be valid. Everything else about it, such as digits and escapes, stays as it is.
pub(crate) fn compact(json: &[u8]) -> Cow<'_, [u8]> {
    // A fold has no early exit, so it is vectorised.
    if !json.iter().fold(false, |found, &byte| found | (byte <= b' ')) {
        return Cow::Borrowed(json);
    }
    let mut kept = Vec::with_capacity(json.len());
    let mut rest = json;
    while let [first, after @ ..] = rest {
        let length = if *first == b'"' { 1 + string_length(after) } else { 1 };
        if *first > b' ' {
            kept.extend_from_slice(&rest[..length]);
        }
        rest = &rest[length..];
    }
    Cow::Owned(kept)
}

/// The length of a string's content and closing quote.
fn string_length(text: &[u8]) -> usize {
    let mut at = 0;
    loop {
        at += memchr2(b'"', b'\\', &text[at..]).expect("a valid string is closed");
        if text[at] == b'"' {
            return at + 1;
        }
        at += 2;
    }
}
