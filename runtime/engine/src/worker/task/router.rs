//! The sending side of an edge between stages.

use arrow::array::AsArray;
use arrow::datatypes::UInt16Type;
use millrace_dataflow::{Batch, Input, KeyGroup, Node, NodeId, Result, Routing, key_groups};
use tokio::sync::mpsc::Sender;

use crate::exchange::{Message, QUEUE_MESSAGES, QueueId};
use crate::stages;
use crate::worker::execution::Shared;

pub struct Router<'a> {
    shared: &'a Shared,
    reader: &'a Node,
    edge: &'a Input,
    from_channel: usize,
    queues: Vec<Sender<Message>>,
    /// The channel whose turn it is, for round robin.
    turn: usize,
}

impl<'a> Router<'a> {
    /// Opens the queues from `from_channel` to one input of `node`.
    pub fn open(
        shared: &'a Shared,
        node: NodeId,
        input: usize,
        from_channel: usize,
    ) -> Result<Self> {
        let (epoch, reader) = (shared.assignment.epoch, &shared.plan.nodes[node]);
        let edge = &reader.inputs[input];
        let queues = stages::peers(&edge.routing, from_channel, reader.width)
            .map(|to_channel| {
                shared.sender(QueueId { epoch, node, input, from_channel, to_channel })
            })
            .collect::<Result<_>>()?;
        Ok(Self { shared, reader, edge, from_channel, queues, turn: 0 })
    }

    /// Sends each row to its channel, and waits while a queue is full.
    pub fn route(&mut self, batch: &Batch) -> Result<()> {
        let batch = &self.edge.wanted(batch)?;
        if batch.is_empty() {
            return Ok(());
        }
        let projected = batch.project(&self.edge.columns)?;
        let Some(channels) = self.channels(batch)? else {
            return self.broadcast(&rows(projected));
        };
        let mut rows_of = vec![Vec::new(); self.queues.len()];
        (0..).zip(channels).for_each(|(row, channel)| rows_of[channel].push(row));
        for (queue, chosen) in self.queues.iter().zip(rows_of) {
            match chosen.len() {
                0 => {}
                all if all == batch.len() => self.send(queue, rows(projected.clone()))?,
                _ => self.send(queue, rows(projected.take(&chosen.into())?))?,
            }
        }
        Ok(())
    }

    pub fn broadcast(&self, message: &Message) -> Result<()> {
        self.queues.iter().try_for_each(|queue| self.send(queue, message.clone()))
    }

    /// Whether a batch, and the watermark and barrier behind it, could be sent without waiting.
    pub fn has_room(&self) -> bool {
        self.queues.iter().all(|queue| queue.capacity() >= QUEUE_MESSAGES / 2)
    }

    /// The channel of each row, or `None` if every queue gets them all.
    fn channels(&mut self, batch: &Batch) -> Result<Option<Vec<usize>>> {
        let (width, region) = (self.queues.len(), self.shared.region(self.reader));
        let owners = |groups: &[KeyGroup]| groups.iter().map(|&g| region.owner(g, width)).collect();
        Ok(Some(match &self.edge.routing {
            _ if width == 1 => return Ok(None),
            Routing::Forward | Routing::Broadcast => return Ok(None),
            Routing::ByLane => match &batch.origins {
                Some(origins) => origins.lanes().map(|lane| lane.spread % width).collect(),
                None => vec![self.from_channel % width; batch.len()],
            },
            Routing::RoundRobin => {
                let first = self.turn;
                self.turn = (first + batch.len()) % width;
                (first..first + batch.len()).map(|turn| turn % width).collect()
            }
            Routing::ByKey(key) => {
                owners(key_groups(batch.rows.project(key)?.columns(), batch.len())?.values())
            }
            Routing::ByKeyGroup(column) => {
                owners(batch.rows.column(*column).as_primitive::<UInt16Type>().values())
            }
        }))
    }

    fn send(&self, queue: &Sender<Message>, message: Message) -> Result<()> {
        self.shared.wait(queue.send(message))?.map_err(|_| self.shared.abandon())
    }
}

/// Leaves the source's bytes behind even within a process, so that a rejected row reads the same
/// wherever its channel happens to run.
fn rows(batch: Batch) -> Message {
    Message::Rows(batch.detached())
}
