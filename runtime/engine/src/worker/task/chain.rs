//! The nodes of one task, which call each other directly.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};

use arrow::array::Int64Array;
use millrace_dataflow::{Batch, Fault, Node, NodeId, Operator, Output, Port, Rejection};
use millrace_dataflow::{Result, Time, Work, Writer, now};
use millrace_state::{Counts, PartitionState};

use super::dead_letters::{DeadLetterLines, require_tolerated};
use super::recovery::{recover_sinks, restore_operator};
use super::router::Router;
use super::saver::{Cut, NodeCut, Saver};
use super::{in_operator, in_step};
use crate::exchange::Message;
use crate::protocol::{TaskId, TaskReport};
use crate::stages;
use crate::worker::execution::{Shared, Signals};

/// How much output a task holds in memory before it asks for an early checkpoint.
const MAX_STAGED_BYTES: usize = 32 << 20;

/// The head of the stage, in [`Chain::links`].
const HEAD: usize = 0;

pub struct Chain<'a> {
    shared: &'a Shared,
    task: TaskId,
    /// Each stands after the one that it reads.
    links: Vec<Link<'a>>,
    dead_letters: DeadLetterLines,
    last_checkpoint: u64,
    saver: mpsc::Sender<Cut>,
}

struct Link<'a> {
    id: NodeId,
    node: &'a Node,
    role: Role,
    watermark: Time,
    /// Since the last barrier.
    counts: Counts,
    /// The links that read this one.
    fused: Vec<usize>,
    /// The edges to other stages.
    routers: Vec<(Port, Router<'a>)>,
    has_rejection_reader: bool,
}

enum Role {
    /// Its rows are handed to the chain ready-made.
    Source,
    Operator(Box<dyn Operator>),
    Sink(Box<dyn Writer>),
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
            dead_letters,
            last_checkpoint: shared.assignment.checkpoint,
            saver,
        })
    }

    /// Passes a batch through the stage.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        self.process(HEAD, batch)
    }

    /// Takes the records that the source at the head could not make rows of, or left out.
    pub fn set_aside(&mut self, rejected: &[Rejection], skipped: u64) -> Result<()> {
        self.links[HEAD].counts.skipped += skipped;
        self.reject(HEAD, rejected)
    }

    /// Passes a watermark through the stage, behind the rows that it releases.
    pub fn advance(&mut self, watermark: Time) -> Result<()> {
        for index in 0..self.links.len() {
            let link = &mut self.links[index];
            // A restored link is ahead until its inputs have said again where they are.
            if watermark > link.watermark {
                let mut output = Output::default();
                if let Role::Operator(operator) = &mut link.role {
                    operator.advance(watermark, &mut output).map_err(in_operator(link.node))?;
                }
                self.emit(index, output)?;
                self.links[index].watermark = watermark;
            }
            self.links[index].broadcast(&Message::Watermark(watermark))?;
        }
        Ok(())
    }

    /// Passes a barrier through the stage, and hands what the stage holds to its saver.
    pub fn checkpoint(
        &mut self,
        checkpoint: u64,
        partitions: BTreeMap<String, PartitionState>,
    ) -> Result<()> {
        let mut nodes = Vec::new();
        for index in 0..self.links.len() {
            let (link, mut output) = (&mut self.links[index], Output::default());
            let held = match &mut link.role {
                Role::Source => Ok((Vec::new(), None)),
                Role::Operator(operator) => {
                    operator.checkpoint(&mut output).map(|s| (s, None)).map_err(Fault::into_fatal)
                }
                Role::Sink(writer) => writer.stage().map(|staging| (Vec::new(), staging)),
            };
            let (segments, staging) = held.map_err(in_step(link.node))?;
            self.emit(index, output)?;
            let link = &mut self.links[index];
            link.broadcast(&Message::Barrier(checkpoint))?;
            let (node, watermark, counts) =
                (link.id, link.watermark, std::mem::take(&mut link.counts));
            nodes.push(NodeCut { node, watermark, counts, segments, staging });
        }
        self.last_checkpoint = checkpoint;
        let dead_letters = std::mem::take(&mut self.dead_letters);
        let cut = Cut { checkpoint, nodes, partitions, dead_letters };
        self.saver.send(cut).map_err(|_| self.shared.abandon())
    }

    pub fn last_checkpoint(&self) -> u64 {
        self.last_checkpoint
    }

    /// If too much output is staged, stops taking rows until the next barrier is on its way.
    ///
    /// This cannot hold up the checkpoint before that one, as this task has passed its barrier.
    pub fn wait_for_room(&self) -> Result<()> {
        let staged = self.links.iter().map(|link| match &link.role {
            Role::Sink(writer) => writer.staged_bytes(),
            Role::Source | Role::Operator(_) => 0,
        });
        let is_next_announced = |signals: &Signals| {
            signals.barrier.is_some_and(|barrier| barrier.checkpoint > self.last_checkpoint)
        };
        if staged.sum::<usize>() + self.dead_letters.bytes() > MAX_STAGED_BYTES
            && !is_next_announced(&self.shared.signals.borrow())
        {
            self.shared.report(self.task, TaskReport::Full);
            self.shared.wait_until(is_next_announced)?;
        }
        Ok(())
    }

    fn process(&mut self, index: usize, batch: Batch) -> Result<()> {
        let (link, mut output) = (&mut self.links[index], Output::default());
        let outcome = match &mut link.role {
            Role::Source => {
                output.batches.push(batch);
                Ok(())
            }
            Role::Operator(operator) => {
                operator.process(batch, &mut output).map_err(Fault::into_fatal)
            }
            Role::Sink(writer) => writer.write(&batch, &mut output.rejected).map(|()| {
                link.counts.rows += (batch.len() - output.rejected.len()) as u64;
            }),
        };
        outcome.map_err(in_step(link.node))?;
        self.emit(index, output)
    }

    fn emit(&mut self, index: usize, output: Output) -> Result<()> {
        self.reject(index, &output.rejected)?;
        for batch in output.batches.into_iter().filter(|batch| !batch.is_empty()) {
            let link = &mut self.links[index];
            if link.node.ends_step {
                link.counts.rows += batch.len() as u64;
            }
            self.deliver(index, Port::Rows, &batch)?;
        }
        Ok(())
    }

    fn deliver(&mut self, index: usize, port: Port, batch: &Batch) -> Result<()> {
        for (_, router) in self.links[index].routers.iter_mut().filter(|(read, _)| *read == port) {
            router.route(batch)?;
        }
        for reader in self.links[index].fused.clone() {
            let edge = &self.links[reader].node.inputs[0];
            if edge.port == port {
                self.process(reader, batch.project(&edge.columns)?)?;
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
        let times = Int64Array::from_value(now().max(link.watermark), rejected.len());
        self.deliver(index, Port::Rejected, &Batch { rows, times: Some(times), origins: None })
    }
}

impl<'a> Link<'a> {
    fn open(
        shared: &'a Arc<Shared>,
        id: NodeId,
        channel: usize,
        members: &[NodeId],
    ) -> Result<Self> {
        let node = &shared.plan.nodes[id];
        let role = match &node.work {
            Work::Source(_) => Ok(Role::Source),
            Work::Operator(factory) => {
                restore_operator(shared, node, &**factory, channel).map(Role::Operator)
            }
            Work::Sink(sink) => sink.writer(&shared.context(node, channel)).map(Role::Sink),
        };
        let mut link = Self {
            id,
            node,
            role: role.map_err(in_step(node))?,
            watermark: shared.saved(node).watermark,
            counts: Counts::default(),
            fused: Vec::new(),
            routers: Vec::new(),
            has_rejection_reader: false,
        };
        for (reader, reading) in shared.plan.nodes.iter().enumerate() {
            for (input, edge) in reading.inputs.iter().enumerate().filter(|(_, e)| e.node == id) {
                link.has_rejection_reader |= edge.port == Port::Rejected;
                match members.binary_search(&reader) {
                    Ok(fused) => link.fused.push(fused),
                    Err(_) => link
                        .routers
                        .push((edge.port, Router::open(shared, reader, input, channel)?)),
                }
            }
        }
        Ok(link)
    }

    fn broadcast(&self, message: &Message) -> Result<()> {
        self.routers.iter().try_for_each(|(_, router)| router.broadcast(message))
    }
}
