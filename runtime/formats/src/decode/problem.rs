//! Why a value does not fit its column.

/// The end of a sentence that starts with the value.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Problem {
    #[error("is not {0}")]
    Not(&'static str),
    #[error("is out of range for the column's type")]
    OutOfRange,
    #[error("is not valid UTF-8; save the text as UTF-8, or use the format raw")]
    NotUtf8,
    #[error("does not fit in a batch, which holds 2 GiB per column")]
    BatchFull,
    #[error(
        "is ambiguous, as its separator could mark decimals or thousands; \
         write numbers with a decimal point and no thousands separators"
    )]
    AmbiguousNumber,
    #[error("has thousands separators; write numbers without them")]
    Thousands,
    #[error(
        "is ambiguous, as either the day or the month could come first; write it as YYYY-MM-DD"
    )]
    AmbiguousDate,
    #[error(
        "is ambiguous, as it could be a date or seconds since 1970; \
         write it as YYYY-MM-DD hh:mm:ss"
    )]
    AmbiguousEpoch,
    #[error("is not a whole day in UTC; declare the column as a timestamp")]
    NotMidnight,
}

impl Problem {
    /// The reason that users see for `value` in `column`.
    pub fn explain(self, column: &str, value: &[u8]) -> String {
        format!("column `{column}`: `{}` {self}", excerpt(value))
    }
}

/// The start of `value`, fit for a one-line message.
pub(super) fn excerpt(value: &[u8]) -> String {
    const MAX_BYTES: usize = 80;
    let start = String::from_utf8_lossy(&value[..value.len().min(MAX_BYTES)]);
    let mut shown = String::new();
    for character in start.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    if value.len() > MAX_BYTES {
        shown.push('…');
    }
    shown
}
