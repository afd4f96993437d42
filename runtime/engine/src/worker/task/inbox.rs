//! Merges a task's queues into one stream, with aligned barriers and the lowest watermark.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::Int64Array;
use millrace_dataflow::{Batch, Feed, Inlet, Result, Time};
use tokio::sync::mpsc::Receiver;

use crate::exchange::{Message, QueueId};
use crate::protocol::TaskId;
use crate::worker::execution::Shared;
use crate::{stages, upstream};

#[derive(Debug)]
pub enum Event {
    Rows(Inlet, Batch),
    Ended(Inlet),
    Watermark(Time),
    Barrier(u64),
}

pub struct Inbox {
    queues: Vec<Queue>,
    /// Where the next look starts, so that a busy queue starves no other.
    turn: usize,
    watermark: Time,
    ready: VecDeque<Event>,
    /// Whether all queues bring the watermarks of one source, without delay.
    is_lockstep: bool,
}

struct Queue {
    receiver: Receiver<Message>,
    inlet: Inlet,
    feed: Feed,
    watermark: Time,
    /// Its rows now belong to the next checkpoint, and wait until the others have caught up.
    is_at_barrier: bool,
    /// Rows from behind their source's watermark, and that watermark. They wait until it has come
    /// through every queue, so that no race among those decides whether the rows are late.
    stragglers: Option<(Time, Batch)>,
}

impl Inbox {
    pub fn open(shared: &Arc<Shared>, task: TaskId) -> Result<Self> {
        let (epoch, node, to_channel) = (shared.assignment.epoch, task.head, task.channel);
        let mut receivers = Vec::new();
        for (input, edge) in shared.plan.nodes[node].inputs.iter().enumerate() {
            let senders = shared.plan.nodes[edge.node].width;
            for from_channel in stages::peers(&edge.routing, to_channel, senders) {
                let queue = QueueId { epoch, node, input, from_channel, to_channel };
                receivers.push((shared.receiver(queue)?, edge.inlet, edge.feed));
            }
        }
        let is_lockstep = upstream::is_lockstep(&shared.plan, &shared.plan.nodes[node]);
        Ok(Self { is_lockstep, ..Self::new(receivers) })
    }

    fn new(receivers: Vec<(Receiver<Message>, Inlet, Feed)>) -> Self {
        let watermark = Time::MIN;
        let queue = |(receiver, inlet, feed)| Queue {
            receiver,
            inlet,
            feed,
            watermark,
            is_at_barrier: false,
            stragglers: None,
        };
        Self {
            queues: receivers.into_iter().map(queue).collect(),
            turn: 0,
            watermark,
            ready: VecDeque::new(),
            is_lockstep: false,
        }
    }

    /// The next event, or `None` if a sender has gone. Giving up on it loses nothing.
    pub async fn next(&mut self) -> Option<Event> {
        while self.ready.is_empty() {
            let (queue, message) = poll_fn(|context| self.poll_any(context)).await?;
            match message {
                Message::Rows(batch) => self.admit(queue, batch),
                Message::Watermark(watermark) => self.raise(queue, watermark),
                Message::Barrier(checkpoint) => {
                    self.queues[queue].is_at_barrier = true;
                    if self.queues.iter().all(|queue| queue.is_at_barrier) {
                        self.queues.iter_mut().for_each(|queue| queue.is_at_barrier = false);
                        return Some(Event::Barrier(checkpoint));
                    }
                }
            }
        }
        self.ready.pop_front()
    }

    fn admit(&mut self, queue: usize, batch: Batch) {
        let awaited = batch.origins.as_ref().map_or(Time::MIN, |origins| origins.source_watermark);
        let mut times = batch.times.iter().flat_map(Int64Array::values);
        if self.is_lockstep && awaited > self.watermark && times.any(|&time| time < awaited) {
            self.queues[queue].stragglers = Some((awaited, batch));
        } else {
            self.ready.push_back(Event::Rows(self.queues[queue].inlet, batch));
        }
    }

    fn raise(&mut self, queue: usize, watermark: Time) {
        self.queues[queue].watermark = watermark;
        let inlet = self.queues[queue].inlet;
        let mut of_inlet = self.queues.iter().filter(|queue| queue.inlet == inlet);
        if of_inlet.all(|queue| queue.watermark == Time::MAX) {
            self.ready.push_back(Event::Ended(inlet));
        }
        let streams = self.queues.iter().filter(|queue| queue.feed == Feed::Stream);
        let lowest = streams.map(|queue| queue.watermark).min().unwrap_or(Time::MAX);
        if lowest > self.watermark {
            self.watermark = lowest;
            self.ready.push_back(Event::Watermark(lowest));
            for queue in &mut self.queues {
                let due = queue.stragglers.take_if(|(awaited, _)| *awaited <= lowest);
                self.ready.extend(due.map(|(_, batch)| Event::Rows(queue.inlet, batch)));
            }
        }
    }

    fn poll_any(&mut self, context: &mut Context) -> Poll<Option<(usize, Message)>> {
        for index in (self.turn..self.queues.len()).chain(0..self.turn) {
            let queue = &mut self.queues[index];
            if !queue.is_at_barrier
                && queue.stragglers.is_none()
                && let Poll::Ready(message) = queue.receiver.poll_recv(context)
            {
                self.turn = index + 1;
                return Poll::Ready(message.map(|message| (index, message)));
            }
        }
        Poll::Pending
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use Message::{Barrier, Watermark};

    #[test]
    fn nothing_behind_a_barrier_passes_until_every_queue_has_it() {
        let [(fast, first), (slow, second)] = [(); 2].map(|()| tokio::sync::mpsc::channel(8));
        let mut inbox = Inbox::new(vec![(first, 0, Feed::Stream), (second, 0, Feed::Stream)]);
        let mut drain = || {
            let ready = std::iter::from_fn(|| inbox.next().now_or_never()?);
            format!("{:?}", ready.collect::<Vec<_>>())
        };

        [Watermark(5), Barrier(1), Watermark(9)]
            .into_iter()
            .for_each(|m| fast.try_send(m).unwrap());
        slow.try_send(Watermark(7)).unwrap();
        assert_eq!(drain(), "[Watermark(5)]");

        slow.try_send(Barrier(1)).unwrap();
        assert_eq!(drain(), "[Barrier(1), Watermark(7)]");
    }
}
