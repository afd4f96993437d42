//! One channel of one stage: a thread that takes rows from a source or from queues, and passes
//! them through its steps without a queue between them.

mod chain;
mod dead_letters;
mod inbox;
mod recovery;
mod router;
mod saver;
mod source;
mod watermarks;

use std::sync::Arc;

use millrace_dataflow::{Fault, Node, Result, Work};

use self::chain::Chain;
use self::inbox::Inbox;
use super::execution::Shared;
use crate::exchange::Message;
use crate::protocol::TaskId;

/// Runs until the assignment is stopped, or a fault.
pub fn run(shared: &Arc<Shared>, id: TaskId) -> Result<()> {
    let mut chain = Chain::open(shared, id)?;
    if let Work::Source(reading) = &shared.plan.nodes[id.head].work {
        return source::run(shared, id, reading, chain);
    }
    let mut inbox = Inbox::open(shared, id)?;
    loop {
        match shared.wait(inbox.next())?.ok_or_else(|| shared.abandon())? {
            Message::Rows(batch) => chain.push(batch)?,
            Message::Watermark(watermark) => chain.advance(watermark)?,
            Message::Barrier(checkpoint) => chain.checkpoint(checkpoint, Default::default())?,
        }
        chain.wait_for_room()?;
    }
}

/// An operator does no I/O, so its fault would only come again.
fn in_operator(node: &Node) -> impl Fn(Fault) -> Fault {
    |fault| in_step(node)(fault.into_fatal())
}

/// Names the step in which a fault came.
fn in_step(node: &Node) -> impl Fn(Fault) -> Fault {
    |fault| fault.context(format!("step `{}`", node.step))
}
