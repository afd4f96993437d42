//! Holds rows back, in their order: for a throttle, a delay or a queue.
//!
//! The rows wait in the operator's state and not in its input, where they would keep barriers
//! waiting too.

use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Result};
use millrace_dataflow::{Segment, Time, nanos, now};

use crate::state::Backlog;

/// Rows that wait in one channel without a [`Bound`] may take this much before sources pause.
const MAX_BYTES: usize = 256 << 20;

/// A throttle keeps rows for this long at hand, to cover the time that its sources take to resume.
const SUPPLY: Duration = Duration::from_millis(250);

/// A throttle makes up for being woken this late, but never for having been idle or blocked.
const CATCH_UP: Duration = Duration::from_millis(20);

/// How often a queue looks whether the next step has room again.
const RETRY: Duration = Duration::from_millis(1);

/// When rows go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// With at least this time between them.
    Spaced(Duration),
    /// Each this long after it came.
    After(Duration),
    /// As soon as the next step can take them.
    WhenTaken,
}

/// How many rows may wait.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// That number.
    pub rows: usize,
    /// What becomes of more.
    pub when_full: WhenFull,
}

/// The congestion policies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// Sources pause.
    Wait,
    /// The oldest rows are dropped.
    DropFirst,
    /// The newest rows are dropped.
    DropLast,
}

/// The operations `throttle` and `delay`, and a `queue`.
pub struct Hold {
    /// When rows go on.
    pub release: Release,
    /// How many may wait, if the job says.
    pub bound: Option<Bound>,
    /// Their columns.
    pub schema: SchemaRef,
}

impl Hold {
    fn in_channel(&self, channel: Channel) -> Holding {
        let backlog = Backlog::new("waiting", &self.schema, channel);
        let (release, bound) = (self.release, self.bound);
        Holding {
            release,
            bound,
            backlog,
            not_before: Time::MIN,
            watermark: Time::MIN,
            taken: Time::MIN,
        }
    }
}

impl OperatorFactory for Hold {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(self.in_channel(channel)))
    }
}

struct Holding {
    release: Release,
    bound: Option<Bound>,
    backlog: Backlog,
    /// When it may next give a row: a throttle's next turn, or a queue's next look for room.
    not_before: Time,
    watermark: Time,
    /// The watermark when the next step last had room. Sending a later one might block.
    taken: Time,
}

impl Holding {
    fn admit(&mut self, batch: &Batch, now: Time, output: &mut Output) -> Result<()> {
        self.wake(now, output)?;
        let passing = match self.release {
            _ if self.backlog.len() > 0 => 0,
            Release::Spaced(gap) => {
                self.not_before = self.not_before.max(now);
                self.take_turns(gap, now, batch.len())
            }
            Release::After(_) => 0,
            Release::WhenTaken if output.is_blocked => 0,
            Release::WhenTaken => batch.len(),
        };
        let waiting = batch.len() - passing;
        let excess = match self.bound {
            None | Some(Bound { when_full: WhenFull::Wait, .. }) => 0,
            Some(Bound { rows, .. }) => (self.backlog.len() + waiting).saturating_sub(rows),
        };
        let drops_last = self.bound.is_some_and(|bound| bound.when_full == WhenFull::DropLast);
        let refused = if drops_last { excess.min(waiting) } else { 0 };
        self.backlog.push(batch.slice(passing, waiting - refused), now)?;
        let evicted = self.backlog.drain(if drops_last { 0 } else { excess });
        output.dropped += (refused + evicted.map(|batch| batch.len()).sum::<usize>()) as u64;
        output.batches.push(batch.slice(0, passing));
        Ok(())
    }

    /// How many of `rows` a throttle lets go now.
    fn take_turns(&mut self, gap: Duration, now: Time, rows: usize) -> usize {
        self.not_before = self.not_before.max(now - nanos(CATCH_UP));
        let due = if now < self.not_before { 0 } else { (now - self.not_before) / nanos(gap) + 1 };
        let going = due.min(rows as i64);
        self.not_before = self.not_before.saturating_add(going.saturating_mul(nanos(gap)));
        going as usize
    }
}

impl Operator for Holding {
    fn process(&mut self, _: Inlet, batch: Batch, output: &mut Output) -> Result<()> {
        self.admit(&batch, now(), output)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        self.backlog.advance(watermark);
        if !output.is_blocked {
            self.taken = watermark;
        }
        Ok(())
    }

    fn output_watermark(&self, input: Time) -> Time {
        let input = if self.taken < self.watermark { input.min(self.taken) } else { input };
        self.backlog.output_watermark(input)
    }

    fn alarm(&self) -> Option<Time> {
        match (self.release, self.backlog.waiting_since()) {
            (Release::After(delay), since) => since.map(|since| since.saturating_add(nanos(delay))),
            (_, since) => {
                (since.is_some() || self.taken < self.watermark).then_some(self.not_before)
            }
        }
    }

    fn wake(&mut self, now: Time, output: &mut Output) -> Result<()> {
        match self.release {
            Release::Spaced(gap) => {
                let going = self.take_turns(gap, now, self.backlog.len());
                output.batches.extend(self.backlog.drain(going));
            }
            Release::After(_) => {
                while self.alarm().is_some_and(|due| due <= now) {
                    output.batches.extend(self.backlog.pop(usize::MAX));
                }
            }
            Release::WhenTaken if output.is_blocked => self.not_before = now + nanos(RETRY),
            Release::WhenTaken => {
                // One batch is all that there is sure to be room for.
                output.batches.extend(self.backlog.pop(usize::MAX));
                (self.not_before, self.taken) = (now, self.watermark);
            }
        }
        Ok(())
    }

    fn congested_inlets(&self) -> Vec<Inlet> {
        let is_full = match (self.bound, self.release) {
            (Some(Bound { rows, when_full }), _) => {
                when_full == WhenFull::Wait && self.backlog.len() >= rows
            }
            (None, Release::Spaced(gap))
                if self.backlog.len() as i64 > nanos(SUPPLY) / nanos(gap) =>
            {
                true
            }
            (None, _) => self.backlog.bytes() > MAX_BYTES,
        };
        Vec::from_iter(is_full.then_some(0))
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        self.backlog.snapshot()
    }

    fn restore(&mut self, _: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.backlog.restore(&segments)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{batch_of, config, integers, schema};

    const SECOND: Time = 1_000_000_000;

    fn holding(release: Release, bound: Option<Bound>) -> Holding {
        Hold { release, bound, schema: schema("v bigint") }.in_channel(Channel::ONLY)
    }

    fn rows(values: Range<i64>) -> Batch {
        batch_of(&schema("v bigint"), &Vec::from_iter(values.map(|v| ((v, 0), vec![Some(v)]))))
    }

    fn taken(output: &mut Output) -> Vec<i64> {
        output.batches.drain(..).flat_map(|batch| integers(&batch)).flatten().flatten().collect()
    }

    #[test]
    fn a_throttle_saves_nothing_up_and_holds_the_watermark() {
        let mut throttle = holding(Release::Spaced(Duration::from_secs(1)), None);
        let output = &mut Output::default();
        throttle.admit(&rows(0..3), 100 * SECOND, output).unwrap();
        throttle.advance(Time::MAX, output).unwrap();
        assert_eq!((taken(output), throttle.alarm()), (vec![0], Some(101 * SECOND)));
        assert_eq!(throttle.congested_inlets(), [0]);
        throttle.wake(200 * SECOND, output).unwrap();
        assert_eq!((taken(output), throttle.output_watermark(Time::MAX)), (vec![1], Time::MIN));
        throttle.wake(201 * SECOND, output).unwrap();
        assert_eq!((taken(output), throttle.output_watermark(Time::MAX)), (vec![2], Time::MAX));
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_delay_keeps_gaps_through_restores(arrivals in prop::collection::vec((1..4_i64, any::<bool>()), 1..30)) {
            let new = || holding(Release::After(Duration::from_nanos(5)), None);
            let (mut delay, output, mut came) = (new(), &mut Output::default(), Vec::new());
            for (now, (count, restores)) in (0..).zip(arrivals) {
                let first = came.len() as i64;
                delay.admit(&rows(first..first + count), now, output).unwrap();
                came.extend((0..count).map(|_| now));
                let due = (0..).zip(&came).filter(|(_, at)| **at + 5 == now).map(|(v, _)| v);
                prop_assert_eq!(taken(output), Vec::from_iter(due));
                if restores {
                    let saved = delay.checkpoint(output).unwrap();
                    delay = new();
                    delay.restore(0, saved.iter().map(|s| s.rows().clone()).collect()).unwrap();
                }
            }
        }

        #[test]
        fn a_blocked_queue_keeps_what_its_policy_says(sizes in prop::collection::vec(1..9_i64, 1..8)) {
            let total: i64 = sizes.iter().sum();
            for (when_full, kept) in [
                (WhenFull::Wait, 0..total),
                (WhenFull::DropFirst, (total - 6).max(0)..total),
                (WhenFull::DropLast, 0..total.min(6)),
            ] {
                let mut queue = holding(Release::WhenTaken, Some(Bound { rows: 6, when_full }));
                let (output, mut next) = (&mut Output { is_blocked: true, ..Output::default() }, 0);
                for size in &sizes {
                    queue.admit(&rows(next..next + size), 0, output).unwrap();
                    next += size;
                }
                prop_assert!(taken(output).is_empty());
                prop_assert_eq!(queue.congested_inlets().len(), usize::from(when_full == WhenFull::Wait && total >= 6));
                output.is_blocked = false;
                while queue.alarm().is_some() {
                    queue.wake(0, output).unwrap();
                }
                prop_assert_eq!(output.dropped as i64, total - (kept.end - kept.start));
                prop_assert_eq!(taken(output), Vec::from_iter(kept));
            }
        }
    }
}
