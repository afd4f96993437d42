//! Why a value does not fit its column.

use std::sync::Arc;

/// The end of a sentence that starts with the value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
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
        "is ambiguous, as either the day or the month could come first; \
         state which after the column's type in `schema`, as in `format '%d/%m/%Y %H:%M'`, \
         or write it as YYYY-MM-DD"
    )]
    AmbiguousDate,
    #[error(
        "is ambiguous, as it could be a date or seconds since 1970; \
         write it as YYYY-MM-DD hh:mm:ss, or state `format '%Y%m%d'` or `format '%s'` \
         after the column's type in `schema`"
    )]
    AmbiguousEpoch,
    #[error("is not a whole day in UTC; declare the column as a timestamp")]
    NotMidnight,
    #[error("is not a time in the column's format, '{0}'")]
    NotInFormat(Arc<str>),
    #[error("is not among the enum's members, {0}")]
    NotAMember(Arc<str>),
    #[error("has more than the {0} {1} that its type allows")]
    TooLarge(usize, &'static str),
    #[error("repeats {0}")]
    Repeats(&'static str),
    #[error("or a missing value needs the type `optional<...>`")]
    Required,
}

impl Problem {
    /// The reason that users see for `value` in `column`.
    pub fn explain(&self, column: &str, value: &[u8]) -> String {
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
