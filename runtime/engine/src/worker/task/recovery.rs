//! Brings a task's nodes to where the last checkpoint left them.

use std::sync::Arc;

use millrace_dataflow::{
    Channel, Committer, Node, NodeId, Operator, OperatorFactory, Result, Work,
};

use super::dead_letters::DeadLetterLines;
use super::in_step;
use super::release::Release;
use crate::worker::execution::Shared;

/// Opens an operator with the state of its channel's key groups.
pub fn restore_operator(
    shared: &Shared,
    node: &Node,
    factory: &dyn OperatorFactory,
    channel: usize,
) -> Result<Box<dyn Operator>> {
    let mut operator = factory.open(Channel { index: channel, width: node.width })?;
    operator.restore(shared.saved(node).watermark, shared.saved_segments(node, channel)?)?;
    Ok(operator)
}

/// Finishes the work of the earlier writers that fall to `channel`, for each sink among `nodes`,
/// and gives the channel's own committers.
pub fn recover_sinks(
    shared: &Arc<Shared>,
    nodes: &[NodeId],
    channel: usize,
    refused: &mut DeadLetterLines,
) -> Result<Vec<(NodeId, Box<dyn Committer>)>> {
    // All are fenced before any is asked what it has released, as that may wait for the others'
    // open transactions.
    let mut fenced = Vec::new();
    for &id in nodes {
        let node = &shared.plan.nodes[id];
        let Work::Sink(sink) = &node.work else { continue };
        let context = shared.context(node, channel);
        for writer in (0..shared.saved(node).writers).filter(|&w| context.channel.is_dealt(w)) {
            fenced.push((id, writer, sink.committer(&context, writer).map_err(in_step(node))?));
        }
    }
    let mut own = Vec::new();
    for (id, writer, mut committer) in fenced {
        let node = &shared.plan.nodes[id];
        if let Some(staged) = shared.saved(node).staged.get(&writer) {
            let release = Release::recover(shared, id, writer, staged)?;
            release.carry_out(shared, shared.assignment.checkpoint, &mut *committer, refused)?;
        }
        committer.discard_abandoned().map_err(in_step(node))?;
        if writer == channel && matches!(&node.work, Work::Sink(sink) if sink.is_staged()) {
            own.push((id, committer));
        }
    }
    Ok(own)
}
