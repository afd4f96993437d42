//! One channel of one stage: a thread that takes rows from a source or from queues, and passes
//! them through its steps without a queue between them.

mod chain;
mod dead_letters;
mod dispatch;
mod inbox;
mod lead;
mod link;
mod recovery;
mod release;
mod replay;
mod router;
mod saver;
mod source;
mod trail;
mod watermarks;

use std::sync::Arc;
use std::time::Duration;

use millrace_dataflow::{Fault, Node, Result, Work};

use self::chain::Chain;
use self::inbox::{Event, Inbox};
use self::saver::SourceCut;
use super::execution::Shared;
use crate::protocol::TaskId;

/// Slows the rows that reach a congested step before its sources have heard of that.
const CONGESTED_PAUSE: Duration = Duration::from_millis(2);

/// Runs until the assignment is stopped, or a fault.
pub fn run(shared: &Arc<Shared>, id: TaskId) -> Result<()> {
    let mut chain = Chain::open(shared, id)?;
    if let Work::Source(reading) = &shared.plan.nodes[id.head].work {
        return source::run(shared, id, reading, chain);
    }
    let mut inbox = Inbox::open(shared, id)?;
    loop {
        if let Some(event) = shared.wait_before(chain.alarm(), inbox.next())? {
            match event.ok_or_else(|| shared.abandon())? {
                Event::Rows(inlet, batch) => {
                    if chain.is_congested_at(inlet) {
                        std::thread::sleep(CONGESTED_PAUSE);
                    }
                    chain.push(inlet, batch)?;
                }
                Event::Ended(inlet) => chain.end_inlet(inlet)?,
                Event::Watermark(watermark) => chain.advance(watermark)?,
                Event::Barrier(checkpoint) => chain.checkpoint(checkpoint, SourceCut::default())?,
            }
        }
        chain.tend()?;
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
