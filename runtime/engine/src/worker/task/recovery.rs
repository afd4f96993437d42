//! Brings a task's nodes to where the last checkpoint left them.

use std::sync::Arc;

use millrace_dataflow::{
    Channel, Committer, Node, NodeId, Operator, OperatorFactory, Result, Work,
};
use millrace_dataflow::{EVERY_CHANNEL, KEY_GROUPS, KeyGroup};
use millrace_state::{decode_segment, in_key_groups};

use super::dead_letters::DeadLetterLines;
use super::in_step;
use crate::worker::execution::Shared;

/// Opens an operator with the state of its channel's key groups.
pub fn restore_operator(
    shared: &Shared,
    node: &Node,
    factory: &dyn OperatorFactory,
    channel: usize,
) -> Result<Box<dyn Operator>> {
    let saved = shared.saved(node);
    let own = Channel { index: channel, width: node.width };
    let owns = |group: KeyGroup| match usize::from(group).checked_sub(KEY_GROUPS) {
        None => shared.region(node).owner(group, node.width) == channel,
        Some(earlier_channel) => own.is_dealt(earlier_channel),
    };
    let mut segments = Vec::new();
    // Of a step's nodes, only the one with a signature keeps state.
    let stored = saved.segments.iter().filter(|_| node.signature.is_some());
    let stored = stored.filter(|stored| stored.key_groups.iter().any(|&group| owns(group)));
    for (index, stored) in stored.enumerate() {
        // One copy of what every channel held is enough.
        let is_wanted = |group| if group == EVERY_CHANNEL { index == 0 } else { owns(group) };
        for blob in &stored.blobs {
            segments.push(in_key_groups(&decode_segment(shared.read_blob(blob)?)?, is_wanted)?);
        }
    }
    let mut operator = factory.open(own)?;
    operator.restore(saved.watermark, segments)?;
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
        if let Some(blob) = shared.saved(node).staged.get(&writer) {
            let staged = shared.read_blob(blob)?;
            committer.release(shared.assignment.checkpoint, staged).map_err(in_step(node))?;
            refused.add(node, &committer.take_refused())?;
        }
        committer.discard_abandoned().map_err(in_step(node))?;
        if writer == channel && matches!(&node.work, Work::Sink(sink) if sink.is_staged()) {
            own.push((id, committer));
        }
    }
    Ok(own)
}
