//! The loop of a task whose stage starts at a source.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use arrow::array::Int64Array;
use millrace_dataflow::AS_BEFORE;
use millrace_dataflow::{
    Batch, Fetched, Node, Operator, Origins, Output, Partition, Position, Progress, Reader,
};
use millrace_dataflow::{Reading, Rejection, Result, Time, Timing, Work, now, rank_of_record};
use millrace_state::PartitionState;

use super::chain::Chain;
use super::lead::Leads;
use super::saver::SourceCut;
use super::trail::Trail;
use super::watermarks::{Stretch, Watermarks};
use super::{in_operator, in_step};
use crate::protocol::{SourceClock, TaskId, TaskReport};
use crate::upstream;
use crate::worker::execution::{Shared, until};

/// How long a read waits for rows, and so the longest that a barrier waits for an idle source.
const READ_PATIENCE: Duration = Duration::from_millis(50);

/// The same in a job with a low-latency region, whose output waits for that barrier.
const LOW_LATENCY_PATIENCE: Duration = Duration::from_millis(2);

/// How often the coordinator hears of a watermark that is moving.
const CLOCK_REPORT_EVERY: Duration = Duration::from_millis(20);

pub fn run(shared: &Arc<Shared>, id: TaskId, reading: &Reading, chain: Chain) -> Result<()> {
    let node = &shared.plan.nodes[id.head];
    let mut task = SourceTask::open(shared, id, reading, chain).map_err(in_step(node))?;
    let is_low_latency = shared.plan.regions.values().any(|region| region.is_low_latency);
    let patience = if is_low_latency { LOW_LATENCY_PATIENCE } else { READ_PATIENCE };
    // The first barrier comes at once. It says whether to wait for a lookup, and by then every step
    // has heard which channels have nothing to read, so no race with them decides what is late.
    let mut is_reading = false;
    let mut signals = shared.signals.clone();
    task.settle(false)?;
    loop {
        task.announce_commit();
        shared.check_running()?;
        let (barrier, is_paused) = {
            let signals = signals.borrow_and_update();
            let barrier = signals.barrier_after(task.chain.last_checkpoint());
            (barrier.cloned(), signals.pace.paused.contains(&id.head))
        };
        if let Some(barrier) = barrier {
            task.checkpoint(barrier.checkpoint)?;
            is_reading = barrier.keep_reading && !barrier.waiting.contains(&id.head);
            continue;
        }
        task.keep_pace();
        let alarm = task.chain.alarm();
        if is_reading && !is_paused && task.can_read() {
            task.read(alarm.map_or(patience, |alarm| until(alarm).min(patience)))?;
        } else {
            task.settle(false)?;
            let changed = shared.wait_before(task.chain.alarm(), signals.changed());
            task.announce_commit();
            changed?.transpose().map_err(|_| shared.abandon())?;
        }
    }
}

struct SourceTask<'a> {
    shared: &'a Shared,
    id: TaskId,
    node: &'a Node,
    /// Its place among the job's sources.
    number: usize,
    timing: Timing,
    partitions: Vec<Partition>,
    reads_whole_source: bool,
    /// Absent in a channel that was dealt no partition.
    reader: Option<Box<dyn Reader>>,
    preparations: Vec<Box<dyn Operator>>,
    watermarks: Watermarks,
    /// Present if it must keep pace with others.
    leads: Option<Leads>,
    /// The partitions that have never been caught up, until that is reported of all.
    never_caught_up: Option<Vec<usize>>,
    /// The last clock that was reported, and when. Absent if no other source needs it.
    reported: Option<(Option<SourceClock>, Instant)>,
    /// The positions at the last barrier, until its checkpoint is durable.
    uncommitted: Option<Vec<Position>>,
    trail: Trail,
    chain: Chain<'a>,
}

impl<'a> SourceTask<'a> {
    fn open(
        shared: &'a Arc<Shared>,
        id: TaskId,
        reading: &Reading,
        chain: Chain<'a>,
    ) -> Result<Self> {
        let node = &shared.plan.nodes[id.head];
        let (context, saved) = (shared.context(node, id.channel), shared.saved(node));
        // The end of the input has closed every window, so a source that has ended stays ended.
        let names = match saved.watermark {
            Time::MAX => Vec::new(),
            _ => shared.agree_on_partitions(id.head, reading.source.partitions()?)?,
        };
        let partition_count = names.len();
        let dealt =
            names.into_iter().enumerate().filter(|(number, _)| context.channel.is_dealt(*number));
        let (partitions, highest): (Vec<_>, _) = dealt
            .map(|(number, name)| {
                let state = saved.partitions.get(&name);
                let position = state.map(|state| state.position.clone());
                (Partition { name, number, position }, state.map_or(Time::MIN, |s| s.highest_time))
            })
            .unzip();
        let reader = (!partitions.is_empty()).then(|| reading.source.open(&context, &partitions));
        let preparations = reading.preparations.iter().map(|factory| factory.open(context.channel));
        let can_be_idle = |node: &Node| {
            matches!(
                &node.work,
                Work::Source(Reading { timing: Timing::Event { idle_after: Some(_), .. }, .. })
            )
        };
        let is_paced = upstream::paced_groups(&shared.plan).iter().any(|g| g.contains(&id.head));
        let is_heeded = is_paced || shared.plan.nodes.iter().any(can_be_idle);
        Ok(Self {
            shared,
            id,
            node,
            number: shared.plan.nodes[..id.head]
                .iter()
                .filter(|node| node.inputs.is_empty())
                .count(),
            timing: reading.timing,
            reads_whole_source: partitions.len() == partition_count,
            leads: is_paced.then(|| Leads::new(partitions.len())),
            never_caught_up: Some((0..partitions.len()).collect()),
            partitions,
            reader: reader.transpose()?,
            preparations: preparations.collect::<Result<_>>()?,
            watermarks: Watermarks::new(reading.timing, saved.watermark, highest, now()),
            reported: is_heeded.then(|| (None, Instant::now())),
            uncommitted: None,
            trail: Trail::default(),
            chain,
        })
    }

    /// Holds the partitions that have run too far ahead, and lets the others go on.
    fn keep_pace(&mut self) {
        let (Some(leads), Some(reader)) = (&mut self.leads, &mut self.reader) else { return };
        let slowest = self.shared.signals.borrow().pace.slowest.get(&self.id.head).copied();
        // Its own watermark it knows better than the coordinator does.
        let other = slowest.filter(|(_, task)| *task != self.id).map_or(Time::MAX, |(at, _)| at);
        for (partition, is_held) in leads.review(other.min(self.watermarks.current())) {
            reader.hold(partition, is_held);
        }
    }

    fn is_held(leads: Option<&Leads>, partition: usize) -> bool {
        leads.is_some_and(|leads| leads.is_held(partition))
    }

    fn can_read(&self) -> bool {
        let is_readable = |partition| {
            !self.watermarks.is_finished(partition)
                && !Self::is_held(self.leads.as_ref(), partition)
        };
        (0..self.partitions.len()).any(is_readable) && !self.chain.is_congested_at(0)
    }

    fn read(&mut self, patience: Duration) -> Result<()> {
        let Some(reader) = &mut self.reader else { return Ok(()) };
        let fetched = reader.read(patience).map_err(in_step(self.node))?;
        let Some(Fetched { fetch, rows, failures, arrivals, skipped }) = fetched else {
            return self.settle(true);
        };
        self.trail.note(&fetch);
        let now = now();
        for record in 0..fetch.positions.len() {
            self.watermarks.hear_from(fetch.lane(record).partition, now);
        }

        let mut failed = failures.iter().map(|failure| failure.index).peekable();
        let decoded =
            (0..fetch.positions.len()).filter(|record| failed.next_if_eq(record).is_none());
        let record_of: Arc<[u32]> = decoded.map(|record| record as u32).collect();
        let rejected =
            failures.into_iter().map(|f| Rejection::of_record(&fetch, f.index, f.reason));
        let mut output = Output { rejected: rejected.collect(), ..Output::default() };

        if arrivals.is_none() {
            self.watermarks.arrive_when_read();
        }
        let times = (self.timing == Timing::Arrival).then(|| {
            Int64Array::from_iter_values(record_of.iter().map(|&record| {
                let arrival = arrivals.as_ref().map_or(now, |arrivals| arrivals[record as usize]);
                self.watermarks.arrival_time(fetch.lane(record as usize).partition, arrival, now)
            }))
        });
        let rank = |&record: &u32| {
            let partition = &self.partitions[fetch.lane(record as usize).partition];
            rank_of_record(self.number, partition.number, fetch.positions[record as usize])
        };
        let ranks = self.node.is_ranked.then(|| record_of.iter().map(rank).collect());
        let fetch = Arc::new(fetch);
        let origins =
            Some(Origins { fetch: fetch.clone(), record_of, source_watermark: Time::MIN });
        output.batches.push(Batch { rows, times, ranks, origins });
        let undecoded = output.rejected.len();
        for preparation in &mut self.preparations {
            for batch in std::mem::take(&mut output.batches).into_iter().filter(|b| !b.is_empty()) {
                preparation.process(0, batch, &mut output).map_err(in_operator(self.node))?;
            }
        }
        // Whether a row's time is acceptable depends on the clock.
        if output.rejected.len() > undecoded {
            self.trail.spoil();
        }
        self.chain.set_aside(&output.rejected, skipped)?;
        output.batches.into_iter().try_for_each(|batch| self.emit(batch, now))?;
        self.settle(true)?;
        if let Some(leads) = &mut self.leads {
            for run in fetch.lane_of.chunk_by(|one, next| one == next) {
                let partition = fetch.lanes[run[0] as usize].partition;
                leads.note(partition, self.watermarks.reached(partition, now), run.len());
            }
        }
        Ok(())
    }

    fn emit(&mut self, mut batch: Batch, now: Time) -> Result<()> {
        if !matches!(self.timing, Timing::Event { .. }) {
            return self.chain.push(0, batch);
        }
        let (times, origins) =
            batch.times.as_mut().zip(batch.origins.as_ref()).context("untimed rows")?;
        let partitions = || origins.lanes().map(|lane| lane.partition);
        if times.values().contains(&AS_BEFORE) {
            *times =
                self.watermarks.fill_in(partitions().zip(times.values().iter().copied())).into();
        }
        let rows = partitions().zip(times.values().iter().copied());
        for Stretch { watermark, rows } in self.watermarks.admit(rows, now) {
            self.chain.advance(watermark)?;
            let is_whole = rows.len() == batch.len();
            let mut stretch =
                if is_whole { batch.clone() } else { batch.slice(rows.start, rows.len()) };
            if let Some(origins) = stretch.origins.as_mut().filter(|_| self.reads_whole_source) {
                origins.source_watermark = watermark;
            }
            self.chain.push(0, stretch)?;
        }
        Ok(())
    }

    /// Sends the watermark on, and tells the coordinator what it needs to know of it.
    fn settle(&mut self, has_read: bool) -> Result<()> {
        let floor = self.shared.signals.borrow().pace.floors.get(&self.id.head).copied();
        let progress = |partition| match self.reader.as_ref().map(|r| r.progress(partition)) {
            // Nobody has looked, so rows may be waiting.
            Some(Progress::CaughtUp)
                if !has_read || Self::is_held(self.leads.as_ref(), partition) =>
            {
                Progress::Behind
            }
            progress => progress.unwrap_or(Progress::Finished),
        };
        if let Some(behind) = &mut self.never_caught_up {
            behind.retain(|&p| matches!(progress(p), Progress::Behind | Progress::Unordered));
        }
        let now = now();
        let watermark = self.watermarks.settle(progress, floor.unwrap_or(Time::MIN), now);
        if watermark == Time::MAX {
            // What the end of the input closes takes its time from the watermark before, which
            // must not depend on where the last batch began.
            self.chain.advance(self.watermarks.highest_of_all())?;
        }
        self.chain.advance(watermark)?;

        if self.never_caught_up.take_if(|behind| behind.is_empty()).is_some() {
            self.shared.report(self.id, TaskReport::CaughtUp);
        }
        let may_stop = !has_read || watermark == Time::MAX;
        if let Some((last, at)) = &mut self.reported
            && (may_stop || at.elapsed() >= CLOCK_REPORT_EVERY)
        {
            let clock = self.watermarks.clock(now);
            *at = Instant::now();
            if last.replace(clock) != Some(clock) {
                self.shared.report(self.id, TaskReport::Clock(clock));
            }
        }
        self.chain.tend()
    }

    fn checkpoint(&mut self, checkpoint: u64) -> Result<()> {
        self.announce_commit();
        let of_reader =
            |reader: &dyn Reader| (0..self.partitions.len()).map(|p| reader.position(p)).collect();
        let positions: Vec<_> = self.reader.as_deref().map(of_reader).unwrap_or_default();
        let states = self.partitions.iter().zip(&positions).enumerate();
        let states = states.map(|(index, (partition, position))| {
            let (position, highest_time) =
                (Position::clone(position), self.watermarks.highest(index));
            (partition.name.clone(), PartitionState { position, highest_time })
        });
        let partitions = states.collect();
        let trail = std::mem::replace(&mut self.trail, Trail::starting_at(&positions));
        let spans = trail.into_spans(&self.partitions);
        self.chain.checkpoint(checkpoint, SourceCut { partitions, spans })?;
        self.uncommitted = Some(positions);
        Ok(())
    }

    /// Tells the reader once the last checkpoint is durable.
    fn announce_commit(&mut self) {
        let is_durable = self.shared.signals.borrow().durable >= self.chain.last_checkpoint();
        if let (Some(reader), Some(positions)) =
            (&mut self.reader, self.uncommitted.take_if(|_| is_durable))
        {
            reader.committed(&positions);
        }
    }
}
