//! The loop of a task whose stage starts at a source.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use arrow::array::Int64Array;
use millrace_dataflow::{
    Batch, Fetched, Node, Operator, Origins, Output, Partition, Progress, Reader,
};
use millrace_dataflow::{Reading, Rejection, Result, Time, Timing, Work, now};
use millrace_state::PartitionState;

use super::chain::Chain;
use super::watermarks::{Stretch, Watermarks};
use super::{in_operator, in_step};
use crate::protocol::{SourceClock, TaskId, TaskReport};
use crate::worker::execution::Shared;

/// How long a read waits for rows, and so the longest that a barrier waits for an idle source.
const READ_PATIENCE: Duration = Duration::from_millis(50);

/// How often the coordinator hears of a watermark that is moving.
const CLOCK_REPORT_EVERY: Duration = Duration::from_millis(100);

pub fn run(shared: &Arc<Shared>, id: TaskId, reading: &Reading, chain: Chain) -> Result<()> {
    let node = &shared.plan.nodes[id.head];
    let mut task = SourceTask::open(shared, id, reading, chain).map_err(in_step(node))?;
    let mut is_reading = true;
    task.settle()?;
    loop {
        shared.check_running()?;
        let passed = task.chain.last_checkpoint();
        let barrier = shared.signals.borrow().barrier.filter(|barrier| barrier.checkpoint > passed);
        if let Some(barrier) = barrier {
            task.checkpoint(barrier.checkpoint)?;
            is_reading = barrier.keep_reading;
        } else if is_reading && !task.watermarks.is_exhausted() {
            task.read()?;
            task.settle()?;
            task.chain.wait_for_room()?;
        } else {
            shared.wait_until(|signals| signals.barrier.is_some_and(|b| b.checkpoint > passed))?;
        }
    }
}

struct SourceTask<'a> {
    shared: &'a Shared,
    id: TaskId,
    node: &'a Node,
    timing: Timing,
    partitions: Vec<Partition>,
    reads_whole_source: bool,
    /// Absent in a channel that was dealt no partition.
    reader: Option<Box<dyn Reader>>,
    preparations: Vec<Box<dyn Operator>>,
    watermarks: Watermarks,
    sent_watermark: Time,
    /// The last clock that was reported, and when. Absent if no source of the job can be idle.
    reported: Option<(Option<SourceClock>, Instant)>,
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
        Ok(Self {
            shared,
            id,
            node,
            timing: reading.timing,
            reads_whole_source: partitions.len() == partition_count,
            partitions,
            reader: reader.transpose()?,
            preparations: preparations.collect::<Result<_>>()?,
            watermarks: Watermarks::new(reading.timing, saved.watermark, highest, now()),
            sent_watermark: Time::MIN,
            reported: shared.plan.nodes.iter().any(can_be_idle).then(|| (None, Instant::now())),
            chain,
        })
    }

    fn read(&mut self) -> Result<()> {
        let Some(reader) = &mut self.reader else { return Ok(()) };
        let fetched = reader.read(READ_PATIENCE).map_err(in_step(self.node))?;
        let Some(Fetched { fetch, rows, failures, arrivals, skipped }) = fetched else {
            return Ok(());
        };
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
        let mut output = Output { batches: Vec::new(), rejected: rejected.collect() };

        let times = (self.timing == Timing::Arrival).then(|| {
            Int64Array::from_iter_values(record_of.iter().map(|&record| {
                let arrival = arrivals.as_ref().map_or(now, |arrivals| arrivals[record as usize]);
                self.watermarks.arrival_time(fetch.lane(record as usize).partition, arrival, now)
            }))
        });
        let origins =
            Some(Origins { fetch: Arc::new(fetch), record_of, source_watermark: Time::MIN });
        output.batches.push(Batch { rows, times, origins });
        for preparation in &mut self.preparations {
            for batch in std::mem::take(&mut output.batches).into_iter().filter(|b| !b.is_empty()) {
                preparation.process(batch, &mut output).map_err(in_operator(self.node))?;
            }
        }
        self.chain.set_aside(&output.rejected, skipped)?;
        output.batches.into_iter().try_for_each(|batch| self.emit(batch, now))
    }

    fn emit(&mut self, batch: Batch, now: Time) -> Result<()> {
        if !matches!(self.timing, Timing::Event { .. }) {
            return self.chain.push(batch);
        }
        let (times, origins) =
            batch.times.as_ref().zip(batch.origins.as_ref()).context("untimed rows")?;
        let rows = origins.lanes().map(|lane| lane.partition).zip(times.values().iter().copied());
        for Stretch { watermark, rows } in self.watermarks.admit(rows, now) {
            self.send_watermark(watermark)?;
            let is_whole = rows.len() == batch.len();
            let mut stretch =
                if is_whole { batch.clone() } else { batch.slice(rows.start, rows.len()) };
            if let Some(origins) = stretch.origins.as_mut().filter(|_| self.reads_whole_source) {
                origins.source_watermark = watermark;
            }
            self.chain.push(stretch)?;
        }
        Ok(())
    }

    /// Sends the watermark on, and tells the coordinator what it needs to know of it.
    fn settle(&mut self) -> Result<()> {
        let floor = self.shared.signals.borrow().floors.get(&self.id.head).copied();
        let progress =
            |index| self.reader.as_ref().map_or(Progress::Finished, |r| r.progress(index));
        let now = now();
        let watermark = self.watermarks.settle(progress, floor.unwrap_or(Time::MIN), now);
        self.send_watermark(watermark)?;

        let is_exhausted = self.watermarks.is_exhausted();
        if let Some((last, at)) = &mut self.reported
            && (is_exhausted || at.elapsed() >= CLOCK_REPORT_EVERY)
        {
            let clock = self.watermarks.clock(now);
            *at = Instant::now();
            if last.replace(clock) != Some(clock) {
                self.shared.report(self.id, TaskReport::Clock(clock));
            }
        }
        if is_exhausted {
            self.shared.report(self.id, TaskReport::Exhausted);
        }
        Ok(())
    }

    fn send_watermark(&mut self, watermark: Time) -> Result<()> {
        if watermark > self.sent_watermark {
            self.sent_watermark = watermark;
            self.chain.advance(watermark)?;
        }
        Ok(())
    }

    fn checkpoint(&mut self, checkpoint: u64) -> Result<()> {
        let states = self.reader.iter().flat_map(|reader| {
            self.partitions.iter().enumerate().map(|(index, partition)| {
                let (position, highest_time) =
                    (reader.position(index), self.watermarks.highest(index));
                (partition.name.clone(), PartitionState { position, highest_time })
            })
        });
        self.chain.checkpoint(checkpoint, states.collect())
    }
}
