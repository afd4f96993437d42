//! What feeds a node.

use std::collections::BTreeSet;

use millrace_dataflow::{Feed, Flow, Input, Node, NodeId, Plan};

/// The first nodes that `is_end` on each way up from `inputs`, by edges that it `follows`.
fn ends<'a>(
    plan: &Plan,
    inputs: impl Iterator<Item = &'a Input>,
    follows: impl Fn(&Input) -> bool,
    is_end: impl Fn(&Node) -> bool,
) -> BTreeSet<NodeId> {
    let mut waiting: BTreeSet<_> = inputs.filter(|input| follows(input)).map(|i| i.node).collect();
    let mut ends = BTreeSet::new();
    while let Some(id) = waiting.pop_last() {
        let node = &plan.nodes[id];
        if is_end(node) {
            ends.insert(id);
        } else {
            waiting.extend(node.inputs.iter().filter(|input| follows(input)).map(|i| i.node));
        }
    }
    ends
}

fn is_stream(input: &Input) -> bool {
    input.feed == Feed::Stream
}

/// The sources whose watermarks reach a node.
pub fn streams(plan: &Plan, node: &Node) -> BTreeSet<NodeId> {
    ends(plan, node.inputs.iter(), is_stream, |node| node.inputs.is_empty())
}

/// All sources of one input.
pub fn sources(plan: &Plan, input: &Input) -> BTreeSet<NodeId> {
    ends(plan, [input].into_iter(), |_| true, |node| node.inputs.is_empty())
}

/// The nearest sources and queues, which can stop rows from coming through `inputs`.
pub fn valves<'a>(plan: &Plan, inputs: impl Iterator<Item = &'a Input>) -> BTreeSet<NodeId> {
    ends(plan, inputs, is_stream, |node| node.inputs.is_empty() || node.flow == Flow::Queues)
}

/// For each node that keeps rows until the watermark, the sources that must keep pace.
pub fn paced_groups(plan: &Plan) -> BTreeSet<BTreeSet<NodeId>> {
    let buffering = plan.nodes.iter().filter(|node| node.flow == Flow::Buffers);
    buffering.map(|node| streams(plan, node)).collect()
}

/// Whether a node has one source, and no step in between keeps state and so may hold a watermark.
pub fn is_lockstep(plan: &Plan, node: &Node) -> bool {
    let stateful = ends(plan, node.inputs.iter(), |_| true, |node| node.signature.is_some());
    stateful.len() == 1 && stateful.iter().all(|&only| plan.nodes[only].inputs.is_empty())
}
