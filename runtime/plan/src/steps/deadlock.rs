//! Finds sources that a step would stop while the rows that it waits for depend on them.

use std::collections::BTreeSet;

use millrace_dataflow::{Feed, Flow, Inlet, NodeId};

use crate::draft::{DraftNode, Edge};
use crate::error::Result;
use crate::steps::Site;

type Sources = BTreeSet<NodeId>;

/// Some sources that a node may stop until others have gone on.
struct Wait {
    node: NodeId,
    stopped: Sources,
    awaited: Sources,
}

/// The sources above `starts`, by the edges that it `follows`.
pub(super) fn sources(
    nodes: &[DraftNode],
    starts: impl Iterator<Item = NodeId>,
    follows: impl Fn(&Edge) -> bool,
) -> Sources {
    let (mut waiting, mut sources) = (BTreeSet::from_iter(starts), Sources::new());
    while let Some(id) = waiting.pop_last() {
        let inputs = &nodes[id].inputs;
        sources.extend(inputs.is_empty().then_some(id));
        waiting.extend(inputs.iter().filter(|edge| follows(edge)).map(|edge| edge.from.node));
    }
    sources
}

pub(super) fn refuse_deadlocks(nodes: &[DraftNode]) -> Result<()> {
    let waits: Vec<_> = (0..nodes.len()).flat_map(|id| waits_of(nodes, id)).collect();
    for (id, node) in nodes.iter().enumerate() {
        for (inlet, at) in inlets(node).filter_map(|i| Some((i, node.operation.pauses(i)?))) {
            let others = waits.iter().filter(|other| other.node != id);
            if let Some(closer) = closes_circle(&pause(nodes, id, inlet), others.collect()) {
                return Err(at.error(format!(
                    "this step pauses an input until another goes on, while `{}` may make that one \
                     wait in turn, and neither would ever go on; add `whenFull: reject` to `with`",
                    nodes[closer].step
                )));
            }
        }
    }
    Ok(())
}

/// Refuses the step's last node if an input that it reads first would never be read, or could be
/// overtaken.
pub(super) fn require_loadable(site: &Site) -> Result<()> {
    let earlier: Vec<_> = (0..site.nodes.len() - 1).map(|id| loading(site.nodes, id)).collect();
    let own = loading(site.nodes, earlier.len());
    if !own.awaited.is_empty() && site.step.queue.is_some() {
        let reason = "a queue would let rows overtake those that are read first; put it \
                      on a step before the first input";
        return Err(site.at.key("queue").error(reason));
    }
    if let [first, .., last] = &site.streams[..]
        && !own.awaited.is_disjoint(&own.stopped)
    {
        return Err(site.at.key("from").error(format!(
        "`{}` waits until `{}` is loaded, but loading needs a source that `{0}` reads too; give \
         each a source of its own, or use `last` with `eventTime`", first.alias, last.alias)));
    }
    let Some(closer) = closes_circle(&own, earlier.iter().collect()) else { return Ok(()) };
    Err(site.at.key("from").error(format!(
        "the last input is read first, but `{}` makes it wait for a source of the other; give \
         each step sources of its own",
        site.nodes[closer].step
    )))
}

/// The node among `others` through which what `wait` awaits comes to await what it stops.
fn closes_circle(wait: &Wait, mut others: Vec<&Wait>) -> Option<NodeId> {
    let mut awaited = wait.awaited.clone();
    while let Some(index) = others.iter().position(|other| !other.stopped.is_disjoint(&awaited)) {
        let other = others.swap_remove(index);
        if !other.awaited.is_disjoint(&wait.stopped) {
            return Some(other.node);
        }
        awaited.extend(&other.awaited);
    }
    None
}

fn inlets(node: &DraftNode) -> impl Iterator<Item = Inlet> {
    BTreeSet::from_iter(node.inputs.iter().map(|edge| edge.inlet)).into_iter()
}

/// A node may pause an inlet, keep its streams waiting for a lookup, or make them keep pace.
fn waits_of(nodes: &[DraftNode], id: NodeId) -> Vec<Wait> {
    let (node, mut start) = (&nodes[id], loading(nodes, id));
    if node.operation.passage() == Flow::Buffers {
        start.awaited.extend(&start.stopped);
    }
    let paused = inlets(node).filter(|&inlet| node.operation.pauses(inlet).is_some());
    paused.map(|inlet| pause(nodes, id, inlet)).chain([start]).collect()
}

fn loading(nodes: &[DraftNode], id: NodeId) -> Wait {
    Wait {
        node: id,
        stopped: sources(nodes, [id].into_iter(), is_stream),
        awaited: sources(nodes, feeders(&nodes[id], |edge| !is_stream(edge)), |_| true),
    }
}

fn pause(nodes: &[DraftNode], id: NodeId, inlet: Inlet) -> Wait {
    Wait {
        node: id,
        stopped: sources(nodes, feeders(&nodes[id], |edge| edge.inlet == inlet), is_stream),
        awaited: sources(nodes, feeders(&nodes[id], |edge| edge.inlet != inlet), |_| true),
    }
}

fn feeders(node: &DraftNode, is_chosen: impl Fn(&Edge) -> bool) -> impl Iterator<Item = NodeId> {
    node.inputs.iter().filter(move |edge| is_chosen(edge)).map(|edge| edge.from.node)
}

fn is_stream(edge: &Edge) -> bool {
    edge.feed == Feed::Stream
}
