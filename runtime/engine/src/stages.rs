//! Cuts a plan into stages: trees of nodes that one thread runs without a queue between them.

use millrace_dataflow::{Flow, Node, NodeId, Plan, Routing, Work};
use xxhash_rust::xxh3::xxh3_64;

use crate::protocol::TaskId;

/// Whether a node runs on the thread of the node that it reads.
fn is_fused(plan: &Plan, node: &Node) -> bool {
    matches!(&node.inputs[..], [only]
        if only.routing == Routing::Forward && plan.nodes[only.node].flow != Flow::Queues)
}

/// The nodes of the stage that starts at `head`, each after its input.
pub fn members(plan: &Plan, head: NodeId) -> Vec<NodeId> {
    let mut members = vec![head];
    for (id, node) in plan.nodes.iter().enumerate().skip(head + 1) {
        if is_fused(plan, node) && members.binary_search(&node.inputs[0].node).is_ok() {
            members.push(id);
        }
    }
    members
}

/// Every channel of every stage.
pub fn tasks(plan: &Plan) -> impl Iterator<Item = TaskId> {
    let heads = plan.nodes.iter().enumerate().filter(|(_, node)| !is_fused(plan, node));
    heads.flat_map(|(head, node)| (0..node.width).map(move |channel| TaskId { head, channel }))
}

/// The tasks that start at a source.
pub fn source_tasks(plan: &Plan) -> impl Iterator<Item = TaskId> {
    tasks(plan).filter(|task| matches!(plan.nodes[task.head].work, Work::Source(_)))
}

/// The channels on the far side of an edge from `channel`, where that side has `width` of them.
pub fn peers(routing: &Routing, channel: usize, width: usize) -> std::ops::Range<usize> {
    if *routing == Routing::Forward { channel..channel + 1 } else { 0..width }
}

/// Equal for two plans whose tasks can work together. In an upgrade, pods of two releases each plan
/// the same spec, and may not agree.
pub fn outline(plan: &Plan) -> u64 {
    let describe = |Node { step, region, width, inputs, signature, is_ranked, .. }: &Node| {
        format!("{:?}", (step, region, width, inputs, signature, is_ranked))
    };
    xxh3_64(plan.nodes.iter().map(describe).collect::<String>().as_bytes())
}
