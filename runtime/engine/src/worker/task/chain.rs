//! The nodes of one task, which call each other directly.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};

use arrow::array::Int64Array;
use millrace_dataflow::{Batch, Inlet, NodeId, Operator, Output, Port, Rejection, Result};
use millrace_dataflow::{Time, now, rank_of_hash, row_hashes};

use super::dead_letters::{DeadLetterLines, require_tolerated};
use super::link::{Link, Role};
use super::recovery::recover_sinks;
use super::saver::{Cut, NodeCut, Saver, SinkCut, SourceCut};
use super::{in_operator, in_step};
use crate::exchange::Message;
use crate::protocol::{TaskId, TaskReport};
use crate::worker::execution::{Shared, Signals};
use crate::{stages, upstream};

/// How much output a task holds in memory before it asks for an early checkpoint.
const MAX_STAGED_BYTES: usize = 32 << 20;

/// The head of the stage, in [`Chain::links`].
const HEAD: usize = 0;

pub struct Chain<'a> {
    shared: &'a Shared,
    task: TaskId,
    /// Each stands after the one that it reads.
    links: Vec<Link<'a>>,
    /// The watermark that has reached the head.
    watermark: Time,
    dead_letters: DeadLetterLines,
    last_checkpoint: u64,
    saver: mpsc::Sender<Cut>,
    /// The sources and queues that it has asked to pause.
    paused: BTreeSet<NodeId>,
    has_asked_for_barrier: bool,
    is_exhausted: bool,
}

impl<'a> Chain<'a> {
    pub fn open(shared: &'a Arc<Shared>, task: TaskId) -> Result<Self> {
        let members = stages::members(&shared.plan, task.head);
        let mut dead_letters = DeadLetterLines::default();
        let committers = recover_sinks(shared, &members, task.channel, &mut dead_letters)?;
        let saver = Saver::spawn(shared, task, committers);
        let links = members.iter().map(|&id| Link::open(shared, id, task.channel, &members));
        Ok(Self {
            shared,
            task,
            links: links.collect::<Result<_>>()?,
            watermark: Time::MIN,
            dead_letters,
            last_checkpoint: shared.assignment.checkpoint,
            saver,
            paused: BTreeSet::new(),
            has_asked_for_barrier: false,
            is_exhausted: false,
        })
    }

    /// Passes a batch through the stage.
    pub fn push(&mut self, inlet: Inlet, batch: Batch) -> Result<()> {
        self.process(HEAD, inlet, batch)
    }

    /// Takes the records that the source at the head could not make rows of, or left out.
    pub fn set_aside(&mut self, rejected: &[Rejection], skipped: u64) -> Result<()> {
        self.links[HEAD].counts.skipped += skipped;
        self.reject(HEAD, rejected)
    }

    pub fn end_inlet(&mut self, inlet: Inlet) -> Result<()> {
        self.call_through(HEAD, |operator, output| operator.end_inlet(inlet, output))
    }

    /// Passes a watermark through the stage, behind the rows that it releases.
    pub fn advance(&mut self, watermark: Time) -> Result<()> {
        if self.has_ended() {
            return Ok(());
        }
        self.watermark = watermark.max(self.watermark);
        for index in 0..self.links.len() {
            let input = self.links[index].feeder.map_or(self.watermark, |up| self.links[up].passed);
            if input > self.links[index].watermark {
                while self.call(index, |operator, output| operator.advance(input, output))? {}
                self.links[index].watermark = input;
            }
            let link = &mut self.links[index];
            let output = link.operator().map_or(input, |operator| operator.output_watermark(input));
            if output > link.passed {
                link.passed = output;
                link.broadcast(&Message::Watermark(output))?;
            }
        }
        Ok(())
    }

    /// Passes a barrier through the stage, and hands what the stage holds to its saver.
    pub fn checkpoint(&mut self, checkpoint: u64, source: SourceCut) -> Result<()> {
        let (mut nodes, start) = (Vec::new(), now());
        for index in 0..self.links.len() {
            let mut segments = Vec::new();
            self.call(index, |operator, output| operator.checkpoint(output).map(|s| segments = s))?;
            let link = &mut self.links[index];
            let output = match &mut link.role {
                Role::Sink(_, Some(dispatch)) => {
                    Some(SinkCut::Sent(dispatch.ask_for_receipt(self.shared)?))
                }
                Role::Sink(writer, None) => {
                    writer.stage().map_err(in_step(link.node))?.map(SinkCut::Staged)
                }
                Role::Source | Role::Operator(_) => None,
            };
            link.broadcast(&Message::Barrier(checkpoint))?;
            let (node, watermark, counts) =
                (link.id, link.watermark, std::mem::take(&mut link.counts));
            nodes.push(NodeCut { node, watermark, counts, segments, output });
        }
        tracing::debug!("barrier {checkpoint} held rows up for {} µs", (now() - start) / 1000);
        (self.last_checkpoint, self.has_asked_for_barrier) = (checkpoint, false);
        let dead_letters = std::mem::take(&mut self.dead_letters);
        let cut = Cut { checkpoint, nodes, source, dead_letters };
        self.saver.send(cut).map_err(|_| self.shared.abandon())
    }

    pub fn last_checkpoint(&self) -> u64 {
        self.last_checkpoint
    }

    /// When [`Self::tend`] is due, even if nothing comes.
    pub fn alarm(&self) -> Option<Time> {
        self.links
            .iter()
            .filter_map(|link| link.operator()?.alarm())
            .min()
            .filter(|_| !self.has_ended())
    }

    /// Whether it has passed the assignment's last barrier, and must not even follow the clock.
    fn has_ended(&self) -> bool {
        let signals = self.shared.signals.borrow();
        signals
            .barrier
            .as_ref()
            .is_some_and(|it| it.is_last && it.checkpoint == self.last_checkpoint)
    }

    /// Whether rows that enter by `inlet` would only pile up.
    pub fn is_congested_at(&self, inlet: Inlet) -> bool {
        self.congestion().any(|(index, congested)| index != HEAD || congested == inlet)
    }

    /// Wakes the operators that are due, and tells the coordinator what has changed.
    pub fn tend(&mut self) -> Result<()> {
        for index in 0..self.links.len() {
            let alarm = self.links[index].operator().and_then(Operator::alarm);
            if alarm.is_some_and(|alarm| alarm <= now()) && !self.has_ended() {
                self.call(index, |operator, output| operator.wake(now(), output))?;
            }
        }
        self.advance(self.watermark)?;

        let valves = self.congestion().flat_map(|(index, inlet)| {
            let inputs = self.links[index].node.inputs.iter();
            upstream::valves(&self.shared.plan, inputs.filter(|input| input.inlet == inlet))
        });
        let valves: BTreeSet<_> = valves.collect();
        if valves != self.paused {
            self.paused.clone_from(&valves);
            self.shared.report(self.task, TaskReport::Congested(valves));
        }
        if !self.is_exhausted && self.links.iter().all(|link| link.passed == Time::MAX) {
            self.is_exhausted = true;
            self.shared.report(self.task, TaskReport::Exhausted);
        }
        self.wait_for_room()
    }

    fn congestion(&self) -> impl Iterator<Item = (usize, Inlet)> {
        self.links.iter().enumerate().flat_map(|(index, link)| {
            let inlets = link.operator().into_iter().flat_map(Operator::congested_inlets);
            inlets.map(move |inlet| (index, inlet))
        })
    }

    /// If too much output is staged, stops taking rows until the next barrier is on its way.
    ///
    /// This cannot hold up the checkpoint before that one, as this task has passed its barrier.
    fn wait_for_room(&mut self) -> Result<()> {
        let (mut staged, mut is_urgent) = (self.dead_letters.bytes(), false);
        for link in &self.links {
            match &link.role {
                Role::Sink(_, Some(dispatch)) => staged += dispatch.refused_bytes(),
                Role::Sink(writer, None) => {
                    staged += writer.staged_bytes();
                    is_urgent |= link.counts.rows > 0
                        && self.shared.plan.regions[&link.node.region].is_low_latency;
                }
                Role::Source | Role::Operator(_) => {}
            }
        }
        let (is_full, passed) = (staged > MAX_STAGED_BYTES, self.last_checkpoint);
        let is_announced = |signals: &Signals| signals.barrier_after(passed).is_some();
        if (is_full || is_urgent)
            && !self.has_asked_for_barrier
            && !is_announced(&self.shared.signals.borrow())
        {
            self.has_asked_for_barrier = true;
            self.shared.report(self.task, TaskReport::Full);
        }
        if is_full { self.shared.wait_until(is_announced) } else { Ok(()) }
    }

    /// Calls a link's operator, if it has one, and says whether that has more to give.
    fn call(
        &mut self,
        index: usize,
        call: impl FnOnce(&mut dyn Operator, &mut Output) -> Result<()>,
    ) -> Result<bool> {
        let link = &mut self.links[index];
        let mut output = link.output(self.shared);
        let Role::Operator(operator) = &mut link.role else { return Ok(false) };
        call(&mut **operator, &mut output).map_err(in_operator(link.node))?;

        link.counts.skipped += output.dropped;
        self.reject(index, &output.rejected)?;
        output.batches.into_iter().try_for_each(|batch| self.emit(index, batch))?;
        if !output.markers.is_empty() {
            self.deliver(index, Port::Markers, Batch::of_markers(&output.markers)?)?;
        }
        Ok(output.has_more)
    }

    /// Calls a link's operator, and takes all that it then has to give.
    fn call_through(
        &mut self,
        index: usize,
        call: impl FnOnce(&mut dyn Operator, &mut Output) -> Result<()>,
    ) -> Result<()> {
        let (mut has_more, watermark) = (self.call(index, call)?, self.links[index].watermark);
        while has_more {
            has_more = self.call(index, |operator, output| operator.advance(watermark, output))?;
        }
        Ok(())
    }

    fn process(&mut self, index: usize, inlet: Inlet, batch: Batch) -> Result<()> {
        let link = &mut self.links[index];
        match &mut link.role {
            Role::Source => self.emit(index, batch),
            Role::Operator(_) => {
                self.call_through(index, |operator, output| operator.process(inlet, batch, output))
            }
            Role::Sink(writer, dispatch) => {
                let mut rejected = Vec::new();
                writer.write(&batch, &mut rejected).map_err(in_step(link.node))?;
                if let Some(dispatch) = dispatch
                    && let Some(finish) = writer.stage().map_err(in_step(link.node))?
                {
                    dispatch.post(self.shared, finish().map_err(in_step(link.node))?)?;
                }
                link.counts.rows += (batch.len() - rejected.len()) as u64;
                self.reject(index, &rejected)
            }
        }
    }

    fn emit(&mut self, index: usize, batch: Batch) -> Result<()> {
        let link = &mut self.links[index];
        if link.node.ends_step {
            link.counts.rows += batch.len() as u64;
        }
        if batch.is_empty() { Ok(()) } else { self.deliver(index, Port::Rows, batch) }
    }

    fn deliver(&mut self, index: usize, port: Port, mut batch: Batch) -> Result<()> {
        let link = &mut self.links[index];
        if !link.node.is_ranked {
            batch.ranks = None;
        } else if batch.ranks.is_none() {
            let hashes = row_hashes(batch.rows.columns(), batch.len())?;
            batch.ranks = Some(hashes.into_iter().map(rank_of_hash).collect());
        }
        for (_, router) in link.routers.iter_mut().filter(|(read, _)| *read == port) {
            router.route(&batch)?;
        }
        for reader in link.fused.clone() {
            let edge = &self.links[reader].node.inputs[0];
            if edge.port == port {
                let wanted = edge.wanted(&batch)?.project(&edge.columns)?;
                if !wanted.is_empty() {
                    self.process(reader, edge.inlet, wanted)?;
                }
            }
        }
        Ok(())
    }

    fn reject(&mut self, index: usize, rejected: &[Rejection]) -> Result<()> {
        let link = &mut self.links[index];
        if rejected.is_empty() {
            return Ok(());
        }
        link.counts.rejected += rejected.len() as u64;
        if !link.has_rejection_reader {
            return self.dead_letters.add(link.node, rejected);
        }
        require_tolerated(link.node, rejected)?;
        let rows = Rejection::into_rows(&link.node.step, rejected);
        // A rejection happens now, but must not be late for a window that counts it.
        let times = Some(Int64Array::from_value(now().max(link.watermark), rejected.len()));
        self.deliver(index, Port::Rejected, Batch { times, ..rows.into() })
    }
}
