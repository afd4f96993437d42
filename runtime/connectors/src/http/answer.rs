//! What a server's answer means for the rows that were sent.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::StatusCode;

/// The longest wait that a server can ask for.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Delivered,
    /// Something in these rows would be refused again.
    Refused,
    /// The same request may succeed later.
    Busy,
    /// No row would be taken until the job or the server changes, as this remedy says.
    Misdirected(&'static str),
}

pub(super) fn verdict(status: StatusCode) -> Verdict {
    match status.as_u16() {
        200..300 => Verdict::Delivered,
        400 | 409 | 413 | 422 => Verdict::Refused,
        408 | 423 | 425 | 429 | 500..600 => Verdict::Busy,
        300..400 => Verdict::Misdirected("redirects are not followed, so give the final `url`"),
        401 | 403 => Verdict::Misdirected("check the credentials in `secretRef`"),
        415 => Verdict::Misdirected("check `format`, `batchSize` and the header `Content-Type`"),
        _ => Verdict::Misdirected("check `url` and `headers`"),
    }
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date.
pub(super) fn retry_after(header: &str, now: DateTime<Utc>) -> Option<Duration> {
    let wait = match header.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => (DateTime::parse_from_rfc2822(header).ok()?.to_utc() - now).to_std().ok()?,
    };
    Some(wait.min(LONGEST_WAIT))
}
