//! Where rows get their time from.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Nanoseconds since the Unix epoch.
///
/// As a watermark, it says that earlier rows are no longer waited for. `Time::MIN` promises
/// nothing, and `Time::MAX` is the end of the input.
pub type Time = i64;

/// The event time that a source gives a row without one, to have it take its partition's highest.
pub const AS_BEFORE: Time = Time::MIN;

/// The wall clock.
pub fn now() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, nanos)
}

/// A span in the unit of [`Time`], capped at the longest that fits.
pub fn nanos(span: Duration) -> i64 {
    i64::try_from(span.as_nanos()).unwrap_or(i64::MAX)
}

/// How a source's rows are placed in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// No step asks, so no times are kept.
    Untimed,
    /// By the broker's timestamp, or else the moment of reading.
    Arrival,
    /// By the rows' own content, as the source's last preparation sets it.
    Event {
        /// How far a partition's watermark stays behind its highest time.
        lag: Duration,
        /// After how long a silent partition stops holding the watermark back.
        idle_after: Option<Duration>,
        /// Whether the watermark goes on with the clock while all partitions are idle.
        advances_when_idle: bool,
    },
}
