//! Where time windows begin and end.
//!
//! Time is cut into numbered panes, so that every window is a run of whole panes.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use anyhow::Context;
use arrow::array::BooleanArray;
use arrow::array::timezone::Tz;
use chrono::{DateTime, NaiveDate, Offset, TimeDelta, TimeZone};
use millrace_dataflow::{Batch, Output, Rejection, Result, Time, nanos};

const HOUR: i64 = 3_600_000_000_000;

/// Numbers panes, from the Unix epoch on. It also names the boundary at which its pane starts.
pub(crate) type Pane = i64;

/// Time windows of one size, that start at regular steps. A window goes by its first pane.
#[derive(Clone, Debug)]
pub struct Grid {
    pane: i64,
    /// In panes.
    size: i64,
    every: i64,
    alignment: Alignment,
}

#[derive(Clone, Debug)]
enum Alignment {
    /// To a clock that is so far ahead of UTC.
    Offset(i64),
    /// To a zone's wall clock, so that a day may have 23 or 25 hours.
    Zone(Tz),
}

impl Grid {
    /// Windows of `size` that start `every` so often. No span is zero.
    pub fn new(size: Duration, every: Duration, zone: Option<Tz>) -> Self {
        let (size, every) = (nanos(size), nanos(every));
        let alignment = match zone {
            None => Alignment::Offset(0),
            // Short windows keep their length when the clocks change.
            Some(zone) if size <= HOUR => {
                let winter = NaiveDate::from_ymd_opt(2025, 1, 1).expect("a date");
                let seconds = zone.offset_from_utc_date(&winter).fix().local_minus_utc();
                Alignment::Offset(i64::from(seconds) * 1_000_000_000)
            }
            Some(zone) => Alignment::Zone(zone),
        };
        let pane = greatest_common_divisor(size, every);
        Self { pane, size: size / pane, every: every / pane, alignment }
    }

    /// The same windows, in panes of `span`, if that divides both their size and their step.
    pub fn in_panes_of(self, span: Duration) -> Option<Self> {
        let (pane, parts) = (nanos(span), self.pane / nanos(span));
        let (size, every) = (self.size * parts, self.every * parts);
        (pane * parts == self.pane).then_some(Self { pane, size, every, ..self })
    }

    /// The most panes that always lie in the same windows, from any multiple of that number on.
    pub(crate) fn stride(&self) -> i64 {
        greatest_common_divisor(self.size, self.every)
    }

    /// Whether the last window of a pane has closed by the boundary `reached`.
    pub(crate) fn is_expired(&self, pane: Pane, reached: Pane) -> bool {
        self.expiry(pane) <= reached
    }

    /// Rejects the rows whose last window `watermark` has closed, and gives the others.
    pub(crate) fn without_late_rows(
        &self,
        batch: Batch,
        watermark: Time,
        output: &mut Output,
    ) -> Result<Batch> {
        let times = batch.times.as_ref().context("the rows have no times")?.values();
        if times.iter().all(|&time| time >= watermark) {
            return Ok(batch);
        }
        let (panes, reached) = (self.panes_of(times), self.reached(watermark));
        let is_open = BooleanArray::from_iter(panes.iter().map(|&p| !self.is_expired(p, reached)));
        for row in (!is_open.values()).set_indices() {
            output.rejected.push(Rejection::of_row(&batch, row, self.late(panes[row])));
        }
        Ok(batch.filter(&is_open)?)
    }

    /// Why a row of an expired pane is rejected.
    pub(crate) fn late(&self, pane: Pane) -> String {
        format!(
            "the row is late: its window, from {}, has been emitted; a longer `eventTime.lag` \
             would have waited for it",
            DateTime::from_timestamp_nanos(self.start_of(*self.holding(pane).end())).naive_utc()
        )
    }

    /// Whether each pane is a window.
    pub(crate) fn is_simple(&self) -> bool {
        (self.size, self.every) == (1, 1)
    }

    pub(crate) fn pane_of(&self, time: Time) -> Pane {
        match &self.alignment {
            Alignment::Offset(offset) => time.saturating_add(*offset).div_euclid(self.pane),
            Alignment::Zone(zone) => {
                let local = DateTime::from_timestamp_nanos(time).with_timezone(zone).naive_local();
                let local = local.and_utc().timestamp_nanos_opt().unwrap_or(time);
                let mut pane = local.div_euclid(self.pane);
                // In an hour that comes twice, panes do not go back with the clock.
                while self.start_of(pane + 1) <= time && self.start_of(pane + 1) < Time::MAX {
                    pane += 1;
                }
                pane
            }
        }
    }

    /// The pane of each time. Neighbours mostly share one, which saves finding it for each.
    pub(crate) fn panes_of(&self, times: &[Time]) -> Vec<Pane> {
        let (mut pane, mut span) = (0, 0..0);
        let pane_of = |time: &Time| {
            if !span.contains(time) {
                pane = self.pane_of(*time);
                span = self.start_of(pane)..self.start_of(pane.saturating_add(1));
            }
            pane
        };
        times.iter().map(pane_of).collect()
    }

    pub(crate) fn start_of(&self, pane: Pane) -> Time {
        let local = pane.saturating_mul(self.pane);
        match &self.alignment {
            _ if [Time::MIN, Time::MAX].contains(&local) => local,
            Alignment::Offset(offset) => local.saturating_sub(*offset),
            Alignment::Zone(zone) => {
                let wanted = DateTime::from_timestamp_nanos(local).naive_utc();
                // A time that the clocks skip is reached when they do.
                let minute = DateTime::from_timestamp_nanos(local - local.rem_euclid(HOUR / 60));
                let later = (1..).map(|minutes| minute.naive_utc() + TimeDelta::minutes(minutes));
                let mut candidates = [wanted].into_iter().chain(later);
                let start =
                    candidates.find_map(|local| zone.from_local_datetime(&local).earliest());
                start.and_then(|start| start.timestamp_nanos_opt()).unwrap_or(local)
            }
        }
    }

    /// The last boundary that `watermark` has reached. Windows that end by it are closed.
    pub(crate) fn reached(&self, watermark: Time) -> Pane {
        match watermark {
            Time::MIN => Pane::MIN,
            Time::MAX => Pane::MAX,
            time => self.pane_of(time),
        }
    }

    /// The panes of a window.
    pub(crate) fn panes(&self, window: Pane) -> Range<Pane> {
        window..window.saturating_add(self.size)
    }

    /// A window's first instant, and the first after it.
    pub(crate) fn bounds(&self, window: Pane) -> Range<Time> {
        self.start_of(window)..self.start_of(self.panes(window).end)
    }

    /// The first and the last window that hold a pane. It is empty in a gap between windows.
    fn holding(&self, pane: Pane) -> RangeInclusive<Pane> {
        let floor = |pane: Pane| pane.saturating_sub(pane.rem_euclid(self.every));
        floor(pane.saturating_sub(self.size)).saturating_add(self.every)..=floor(pane)
    }

    /// The windows that hold a pane.
    pub(crate) fn windows_of(&self, pane: Pane) -> impl Iterator<Item = Pane> + use<> {
        self.holding(pane).step_by(self.every as usize)
    }

    /// The boundary from which a pane is of no more use, and a row of it is late.
    pub(crate) fn expiry(&self, pane: Pane) -> Pane {
        self.panes(*self.holding(pane).end()).end.max(pane.saturating_add(1))
    }

    /// The first window that holds data and ends after the boundary `closed`. `first_from` gives
    /// the first pane with data, from a pane on.
    pub(crate) fn next_window(
        &self,
        closed: Pane,
        first_from: impl Fn(Pane) -> Option<Pane>,
    ) -> Option<Pane> {
        let mut window = *self.holding(closed).start();
        loop {
            let holding = self.holding(first_from(window)?);
            window = window.max(*holding.start());
            if !holding.is_empty() {
                return Some(window);
            }
        }
    }
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window_at(minutes: u64, zone: &str, time: &str) -> [String; 2] {
        let size = Duration::from_secs(60 * minutes);
        let grid = Grid::new(size, size, Some(zone.parse().unwrap()));
        let time = DateTime::parse_from_rfc3339(time).unwrap().timestamp_nanos_opt().unwrap();
        let Range { start, end } = grid.bounds(grid.pane_of(time));
        [start, end].map(|time| DateTime::from_timestamp_nanos(time).to_rfc3339()[5..16].to_owned())
    }

    #[test]
    fn long_windows_follow_the_wall_clock_and_short_ones_keep_their_length() {
        let cases = [
            (1440, "Europe/Oslo", "2026-03-29T12:00:00Z", ["03-28T23:00", "03-29T22:00"]),
            (1440, "Europe/Oslo", "2026-10-25T12:00:00Z", ["10-24T22:00", "10-25T23:00"]),
            (120, "Europe/Oslo", "2026-03-29T01:30:00Z", ["03-29T01:00", "03-29T02:00"]),
            (90, "America/New_York", "2026-11-01T06:10:00Z", ["11-01T05:30", "11-01T08:00"]),
            (60, "Europe/Oslo", "2026-10-25T01:30:00Z", ["10-25T01:00", "10-25T02:00"]),
            (60, "Asia/Kolkata", "2026-01-01T00:10:00Z", ["12-31T23:30", "01-01T00:30"]),
        ];
        for (minutes, zone, time, bounds) in cases {
            assert_eq!(window_at(minutes, zone, time), bounds, "{minutes} minutes at {time}");
        }
    }
}
