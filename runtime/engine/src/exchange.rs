//! The bounded queues between tasks.
//!
//! Each pair of channels on an edge has its own, so that waiting for one sender's barrier holds up
//! no other, and a full queue slows exactly its sender.

use std::collections::HashMap;

use anyhow::{Context, anyhow};
use millrace_dataflow::{Batch, Epoch, NodeId, Result, Time};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{self, Receiver, Sender};

/// Enough to keep both sides busy. More would only keep a barrier waiting.
pub const QUEUE_MESSAGES: usize = 8;

/// What flows from one task to another.
#[derive(Clone, Debug)]
pub enum Message {
    Rows(Batch),
    Watermark(Time),
    Barrier(u64),
}

/// Names a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct QueueId {
    pub epoch: Epoch,
    /// The node that reads it, and which of that node's inputs it belongs to.
    pub node: NodeId,
    pub input: usize,
    pub from_channel: usize,
    pub to_channel: usize,
}

/// Where the two ends of a queue find each other, in the sender's process. Either may come first,
/// as workers get their assignment at different moments.
#[derive(Default)]
pub struct Switchboard(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    epoch: Epoch,
    unclaimed: HashMap<QueueId, Ends>,
}

struct Ends {
    sender: Option<Sender<Message>>,
    receiver: Option<Receiver<Message>>,
}

impl Switchboard {
    /// Refuses earlier epochs from now on, and closes what is left of their queues.
    pub fn begin(&self, epoch: Epoch) {
        let mut queues = self.0.lock();
        queues.epoch = epoch;
        queues.unclaimed.retain(|queue, _| queue.epoch >= epoch);
    }

    pub fn sender(&self, queue: QueueId) -> Result<Sender<Message>> {
        self.claim(queue, |ends| ends.sender.take())
    }

    pub fn receiver(&self, queue: QueueId) -> Result<Receiver<Message>> {
        self.claim(queue, |ends| ends.receiver.take())
    }

    fn claim<T>(&self, queue: QueueId, take: impl FnOnce(&mut Ends) -> Option<T>) -> Result<T> {
        let mut queues = self.0.lock();
        if queue.epoch < queues.epoch {
            return Err(anyhow!("assignment {} has been replaced", queue.epoch).into());
        }
        let ends = queues.unclaimed.entry(queue).or_insert_with(|| {
            let (sender, receiver) = mpsc::channel(QUEUE_MESSAGES);
            Ends { sender: Some(sender), receiver: Some(receiver) }
        });
        Ok(take(ends).context("that end of the queue is taken")?)
    }
}
