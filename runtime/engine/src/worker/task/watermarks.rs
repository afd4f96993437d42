//! The watermark of one source channel, from the times of its partitions. Pure: the clock is
//! passed in.

use std::ops::Range;

use millrace_dataflow::{AS_BEFORE, Progress, Time, Timing, nanos};

use crate::protocol::SourceClock;

pub struct Watermarks {
    timing: Timing,
    partitions: Vec<PartitionClock>,
    /// Never goes back.
    current: Time,
    /// Whether rows arrive only as they are read, so that none can be older than the clock.
    arrive_when_read: bool,
}

struct PartitionClock {
    highest: Time,
    progress: Progress,
    /// When it last gave a record, or may have had one waiting.
    last_active: Time,
}

/// Consecutive rows of a batch, and the watermark that must go out before them.
#[derive(Debug, PartialEq)]
pub struct Stretch {
    pub watermark: Time,
    pub rows: Range<usize>,
}

impl Watermarks {
    /// Resumes from `watermark`, with partitions that had reached the times `highest`.
    pub fn new(timing: Timing, watermark: Time, highest: Vec<Time>, now: Time) -> Self {
        let clock =
            |highest| PartitionClock { highest, progress: Progress::Behind, last_active: now };
        Self {
            timing,
            partitions: highest.into_iter().map(clock).collect(),
            current: watermark,
            arrive_when_read: false,
        }
    }

    pub fn highest(&self, partition: usize) -> Time {
        self.partitions[partition].highest
    }

    pub fn highest_of_all(&self) -> Time {
        self.partitions.iter().map(|partition| partition.highest).max().unwrap_or(Time::MIN)
    }

    pub fn current(&self) -> Time {
        self.current
    }

    /// The watermark that a partition's rows alone would give.
    pub fn reached(&self, partition: usize, now: Time) -> Time {
        match &self.partitions[partition] {
            PartitionClock { progress: Progress::Unordered, .. } => Time::MIN,
            partition => self.behind(partition.highest, now),
        }
    }

    /// Notes that the source has no times of arrival but the moment of reading.
    pub fn arrive_when_read(&mut self) {
        self.arrive_when_read = true;
    }

    /// Notes that a partition has given a record, whether or not that became a row.
    pub fn hear_from(&mut self, partition: usize, now: Time) {
        self.partitions[partition].last_active = now;
    }

    /// The time of a row that arrived at `arrival`: never backwards, late or past the clock.
    pub fn arrival_time(&mut self, partition: usize, arrival: Time, now: Time) -> Time {
        let highest = &mut self.partitions[partition].highest;
        *highest = arrival.min(now).max(*highest).max(self.current);
        *highest
    }

    /// The event times of a batch's rows, with each [`AS_BEFORE`] filled in.
    pub fn fill_in(&self, rows: impl Iterator<Item = (usize, Time)>) -> Vec<Time> {
        let mut highest: Vec<_> =
            self.partitions.iter().map(|partition| partition.highest).collect();
        let fill_in = |(partition, time): (usize, Time)| {
            let before = &mut highest[partition];
            *before = time.max(*before);
            match (time, (*before).max(self.current)) {
                (AS_BEFORE, Time::MIN) => 0,
                (AS_BEFORE, before) => before,
                _ => time,
            }
        };
        rows.map(fill_in).collect()
    }

    /// Takes the partition and event time of each row of a batch.
    ///
    /// The batch is cut before any row that the rows ahead of it have made late, so that which rows
    /// are late does not depend on where batches happen to end.
    pub fn admit(&mut self, rows: impl Iterator<Item = (usize, Time)>, now: Time) -> Vec<Stretch> {
        let mut stretches = vec![Stretch { watermark: self.current, rows: 0..0 }];
        let mut others: Option<(usize, Time)> = None;
        let mut end = 0;
        for (partition, time) in rows {
            others.take_if(|(but, _)| *but != partition);
            let highest = self.partitions[partition].highest;
            let own = self.reached(partition, now);
            if time < own {
                let (_, others) =
                    *others.get_or_insert_with(|| (partition, self.lowest_but(partition, now)));
                let watermark = own.min(others);
                if time < watermark && watermark > self.current {
                    self.current = watermark;
                    stretches.last_mut().expect("never empty").rows.end = end;
                    stretches.push(Stretch { watermark, rows: end..end });
                }
            }
            self.partitions[partition].highest = highest.max(time);
            end += 1;
        }
        stretches.last_mut().expect("never empty").rows.end = end;
        stretches
    }

    /// The watermark after a read. If every partition is idle, it is `floor`.
    pub fn settle(&mut self, progress: impl Fn(usize) -> Progress, floor: Time, now: Time) -> Time {
        for (index, partition) in self.partitions.iter_mut().enumerate() {
            partition.progress = progress(index);
            if matches!(partition.progress, Progress::Behind | Progress::Unordered) {
                partition.last_active = now;
            }
        }
        self.current = self.current.max(self.own_watermark(now).unwrap_or(floor));
        self.current
    }

    pub fn is_finished(&self, partition: usize) -> bool {
        self.partitions[partition].progress == Progress::Finished
    }

    fn is_exhausted(&self) -> bool {
        self.partitions.iter().all(|partition| partition.progress == Progress::Finished)
    }

    pub fn clock(&self, now: Time) -> SourceClock {
        let watermark = self.own_watermark(now).map(|_| self.current);
        let seen = self.partitions.iter().filter(|partition| partition.highest > Time::MIN);
        let highest = seen.map(|partition| {
            // Just past it, as rows wait until the watermark has left their time.
            let seen = partition.highest.min(now) + 1;
            match self.timing {
                Timing::Event { advances_when_idle: true, .. } if watermark.is_none() => {
                    let silence = now - partition.last_active;
                    seen.max(self.behind(partition.highest.saturating_add(silence), now))
                }
                _ => seen,
            }
        });
        SourceClock { watermark, highest_time: highest.max().unwrap_or(Time::MIN) }
    }

    /// `None` if the partitions that have not finished are all idle.
    fn own_watermark(&self, now: Time) -> Option<Time> {
        let lowest =
            self.partitions.iter().filter_map(|partition| self.holds(partition, now)).min();
        lowest.or(self.is_exhausted().then_some(Time::MAX))
    }

    fn lowest_but(&self, excepted: usize, now: Time) -> Time {
        let others = self.partitions.iter().enumerate().filter(|(index, _)| *index != excepted);
        others.filter_map(|(_, partition)| self.holds(partition, now)).min().unwrap_or(Time::MAX)
    }

    /// Where a partition holds the watermark, if it does.
    fn holds(&self, partition: &PartitionClock, now: Time) -> Option<Time> {
        match (self.timing, partition.progress) {
            (_, Progress::Finished) => None,
            (Timing::Untimed, _) | (Timing::Event { .. }, Progress::Unordered) => Some(Time::MIN),
            (Timing::Arrival, Progress::Behind) if !self.arrive_when_read => {
                Some(partition.highest)
            }
            (Timing::Arrival, _) => Some(now),
            (Timing::Event { idle_after: Some(silence), .. }, Progress::CaughtUp)
                if now - partition.last_active >= nanos(silence) =>
            {
                None
            }
            (Timing::Event { .. }, _) => Some(self.behind(partition.highest, now)),
        }
    }

    /// Capped by the clock, so that one device whose clock is fast makes no other's rows late.
    fn behind(&self, highest: Time, now: Time) -> Time {
        match self.timing {
            Timing::Event { lag, .. } => highest.min(now).saturating_sub(nanos(lag)),
            Timing::Arrival => highest,
            Timing::Untimed => Time::MIN,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    const NOW: Time = 1000;
    const EVENT: Timing = event_time(false);

    const fn event_time(advances_when_idle: bool) -> Timing {
        let (lag, idle_after) = (Duration::from_nanos(5), Some(Duration::from_nanos(30)));
        Timing::Event { lag, idle_after, advances_when_idle }
    }

    fn fresh(timing: Timing, partitions: usize) -> Watermarks {
        Watermarks::new(timing, Time::MIN, vec![Time::MIN; partitions], NOW)
    }

    fn caught_up(_: usize) -> Progress {
        Progress::CaughtUp
    }

    #[test]
    fn a_batch_is_cut_before_a_row_that_it_has_made_late() {
        let rows = [100, 97, 200, 150, 151, 201].map(|time| (0, time));
        assert_eq!(
            fresh(EVENT, 1).admit(rows.into_iter(), NOW),
            [Stretch { watermark: Time::MIN, rows: 0..3 }, Stretch { watermark: 195, rows: 3..6 }]
        );
    }

    #[test]
    fn the_slowest_partition_holds_the_watermark_until_it_is_idle() {
        let mut clock = fresh(EVENT, 2);
        clock.admit([(0, 500), (1, 100)].into_iter(), NOW);
        assert_eq!(clock.settle(caught_up, 0, NOW), 95);
        clock.hear_from(0, NOW + 20);
        assert_eq!(clock.settle(caught_up, 0, NOW + 30), 495);
        assert_eq!(clock.settle(caught_up, 500, NOW + 50), 500);
        assert_eq!(clock.clock(NOW + 50), SourceClock { watermark: None, highest_time: 501 });
    }

    #[test]
    fn an_idle_source_may_go_on_with_the_clock() {
        let mut clock = fresh(event_time(true), 1);
        clock.admit([(0, 500)].into_iter(), NOW);
        clock.settle(caught_up, 0, NOW + 70);
        assert_eq!(clock.clock(NOW + 70), SourceClock { watermark: None, highest_time: 565 });
    }

    #[test]
    fn a_partition_that_is_not_caught_up_is_never_idle() {
        assert_eq!(fresh(EVENT, 1).settle(|_| Progress::Behind, 500, NOW + 100), Time::MIN);
    }

    #[test]
    fn a_row_without_a_time_takes_its_partitions_highest_even_after_a_restore() {
        let clock = Watermarks::new(EVENT, 90, vec![100, Time::MIN], NOW);
        let rows = [(0, AS_BEFORE), (0, 120), (0, 110), (0, AS_BEFORE), (1, AS_BEFORE)];
        assert_eq!(clock.fill_in(rows.into_iter()), [100, 120, 110, 120, 90]);
    }

    #[test]
    fn a_fast_clock_moves_the_watermark_only_to_now() {
        let mut clock = fresh(EVENT, 1);
        clock.admit([(0, NOW + 400)].into_iter(), NOW);
        assert_eq!(clock.settle(caught_up, 0, NOW), NOW - 5);
    }

    #[test]
    fn arrival_time_goes_neither_back_nor_past_the_clock() {
        let mut clock = fresh(Timing::Arrival, 1);
        assert_eq!([700, 600, 5000].map(|at| clock.arrival_time(0, at, NOW)), [700, 700, NOW]);
        assert_eq!(clock.settle(caught_up, 0, NOW + 9), NOW + 9);
        assert_eq!(clock.arrival_time(0, NOW, NOW + 10), NOW + 9);
    }
}
