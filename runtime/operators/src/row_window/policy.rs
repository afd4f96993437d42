//! When a key's window gives a result and when it starts anew. Pure, and blind to what rows hold.

use std::fmt;
use std::time::Duration;

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Decimal128Type};
use millrace_dataflow::Time;
use millrace_sql::Preceding;

/// The type of the column that a `delta` window watches. It is exact, so that 0.3 - 0.1 is 0.2.
pub const MEASURE: DataType = DataType::Decimal128(MEASURE_DIGITS, MEASURE_SCALE);
const MEASURE_DIGITS: u8 = 36;
const MEASURE_SCALE: i8 = 9;

/// A number as a [`MEASURE`].
pub fn measure_of(number: &str) -> Option<i128> {
    parse_decimal::<Decimal128Type>(number, MEASURE_DIGITS, MEASURE_SCALE).ok()
}

/// Windows that each key's rows lay out, one row after the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowWindow {
    /// How they do.
    pub policy: Policy,
    /// The silence after which a key is forgotten.
    pub key_timeout: Option<i64>,
}

/// The kinds of [`RowWindow`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Ends with its last of so many rows.
    Rows(u64),
    /// Ends before a row whose measure is more than this above that of its first.
    Delta(i128),
    /// Ends at a window marker.
    Punctuation,
    /// Ends when no row follows in time.
    Session {
        /// The longest time between two rows of one session.
        gap: i64,
    },
    /// Never ends, but lets old rows go.
    Sliding {
        /// Which rows it holds.
        extent: Extent,
        /// When it gives a result.
        trigger: Trigger,
        /// Whether it gives none before it has spanned its extent.
        waits_until_full: bool,
    },
}

/// How far back from a key's newest row something reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// To so many rows, that one included.
    Rows(u64),
    /// To the rows that are at most this much older.
    Span(i64),
    /// To the rows whose measure is at most this much lower.
    Delta(i128),
    /// To the window's first row.
    All,
}

impl From<Preceding> for Extent {
    fn from(preceding: Preceding) -> Self {
        match preceding {
            Preceding::Rows(rows) => Self::Rows(rows + 1),
            Preceding::Span(span) => Self::Span(span),
            Preceding::Unbounded => Self::All,
        }
    }
}

/// When a sliding window gives a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// After each so many rows.
    Rows(u64),
    /// At each multiple of this span, if the key has had a row since the last.
    Span(i64),
}

/// Where one key stands in its window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Cursor {
    /// The rows since the window began. The other fields mean nothing while it is zero.
    pub seen: u64,
    pub earliest: Time,
    pub latest: Time,
    pub first_measure: i128,
    pub highest_measure: i128,
    /// Whether a row has come since the last result.
    pub has_news: bool,
}

impl Cursor {
    pub fn count(&mut self, time: Time, measure: i128) {
        if self.seen == 0 {
            *self = Self {
                earliest: time,
                latest: time,
                first_measure: measure,
                highest_measure: measure,
                ..*self
            };
        }
        (self.earliest, self.latest) = (self.earliest.min(time), self.latest.max(time));
        self.highest_measure = self.highest_measure.max(measure);
        (self.seen, self.has_news) = (self.seen + 1, true);
    }
}

/// What becomes of a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Action {
    pub fires: bool,
    pub clears: bool,
}

impl RowWindow {
    /// Each row gives the result of all of its key's rows so far.
    pub const RUNNING: Self = Self::per_row(Extent::All);

    /// Each row gives the result of the rows within `extent` of it.
    pub const fn per_row(extent: Extent) -> Self {
        let policy = Policy::Sliding { extent, trigger: Trigger::Rows(1), waits_until_full: false };
        Self { policy, key_timeout: None }
    }

    /// The rows that a result is made of.
    pub fn extent(self) -> Extent {
        match self.policy {
            Policy::Sliding { extent, .. } => extent,
            _ => Extent::All,
        }
    }

    /// Whether its results have a `window_start` and a `window_end`.
    pub fn has_bounds(self) -> bool {
        matches!((self.policy, self.extent()), (Policy::Session { .. }, _) | (_, Extent::Span(_)))
    }

    /// Whether a row from behind the watermark may still enter, and so out of order.
    pub fn takes_stragglers(self) -> bool {
        matches!(self.policy, Policy::Session { .. })
    }

    /// Those two, for a result that is given now.
    pub(super) fn bounds(self, cursor: &Cursor) -> [Time; 2] {
        match (self.policy, self.extent()) {
            (Policy::Session { gap }, _) => [cursor.earliest, cursor.latest.saturating_add(gap)],
            (_, Extent::Span(span)) => [cursor.latest.saturating_sub(span), cursor.latest],
            _ => [cursor.earliest, cursor.latest],
        }
    }

    /// Whether a row of this measure ends the window before it enters.
    pub(super) fn ends_before(self, cursor: &Cursor, measure: i128) -> bool {
        matches!(self.policy, Policy::Delta(most) if cursor.seen > 0 && measure - cursor.first_measure > most)
    }

    /// What follows from the row that has just been counted.
    pub(super) fn after_row(self, cursor: &Cursor) -> Action {
        match self.policy {
            Policy::Rows(rows) => {
                Action { fires: cursor.seen >= rows, clears: cursor.seen >= rows }
            }
            Policy::Sliding { trigger: Trigger::Rows(every), .. } => Action {
                fires: cursor.seen.is_multiple_of(every) && self.may_fire(cursor),
                clears: false,
            },
            _ => Action::default(),
        }
    }

    /// What happens once time has passed the instant that it gives, unless a row comes by then.
    pub(super) fn deadline(self, cursor: &Cursor) -> Option<(Time, Action)> {
        let after = |silence: i64, action| (cursor.latest.saturating_add(silence), action);
        let (close, forget) = (self.at_end(), Action { fires: false, clears: true });
        let own = match self.policy {
            _ if cursor.seen == 0 => return None,
            Policy::Session { gap } => Some(after(gap, close)),
            Policy::Sliding { trigger: Trigger::Span(every), .. }
                if cursor.has_news && self.may_fire(cursor) =>
            {
                Some(after(
                    every - 1 - cursor.latest.rem_euclid(every),
                    Action { fires: true, clears: false },
                ))
            }
            // Such a key has nothing left that a later row could notice.
            Policy::Sliding {
                extent: Extent::Span(span),
                trigger: Trigger::Rows(1),
                waits_until_full: false,
            } => Some(after(span, forget)),
            _ => None,
        };
        let timeout = self.key_timeout.map(|timeout| after(timeout, close));
        own.into_iter().chain(timeout).min_by_key(|(deadline, _)| *deadline)
    }

    /// What a marker, a timeout or the end of the input does to an open window.
    pub(super) fn at_end(self) -> Action {
        Action { fires: !matches!(self.policy, Policy::Sliding { .. }), clears: true }
    }

    /// How far before its deadline the result of a window lies. A session excludes its end, but a
    /// row at that very instant would still extend it.
    pub(super) fn hold_back(self) -> i64 {
        self.takes_stragglers().into()
    }

    /// Whether a row from behind the watermark still has an open window.
    pub(super) fn admits_straggler(self, cursor: &Cursor, time: Time, watermark: Time) -> bool {
        let Policy::Session { gap } = self.policy else { return false };
        time.saturating_add(gap) >= watermark
            || (cursor.seen > 0 && time.saturating_add(gap) >= cursor.earliest)
    }

    fn may_fire(self, cursor: &Cursor) -> bool {
        match (self.policy, self.extent()) {
            (Policy::Sliding { waits_until_full: false, .. }, _) | (_, Extent::All) => true,
            (_, Extent::Rows(rows)) => cursor.seen >= rows,
            (_, Extent::Span(span)) => cursor.latest.saturating_sub(cursor.earliest) >= span,
            (_, Extent::Delta(most)) => cursor.highest_measure - cursor.first_measure >= most,
        }
    }
}

/// As it stands in a signature. It leaves out what may change without making state mean otherwise.
impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rows(rows) => write!(f, "tumbling {}", Extent::Rows(rows)),
            Self::Delta(most) => write!(f, "tumbling {}", Extent::Delta(most)),
            Self::Punctuation => f.write_str("tumbling punctuation"),
            Self::Session { gap } => write!(f, "session {}", Extent::Span(gap)),
            Self::Sliding { extent, .. } => write!(f, "sliding {extent}"),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rows(rows) => write!(f, "{rows} rows"),
            Self::Span(span) => write!(f, "{:?}", Duration::from_nanos(span.unsigned_abs())),
            Self::Delta(most) => {
                write!(f, "delta {}", most as f64 / 10_f64.powi(MEASURE_SCALE.into()))
            }
            Self::All => f.write_str("all rows"),
        }
    }
}
