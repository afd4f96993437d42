//! One node of a task, and its ways to other stages.

use std::sync::Arc;

use millrace_dataflow::{Flow, Node, NodeId, Operator, Output, Port, Result, Time, Work, Writer};
use millrace_state::Counts;

use super::dispatch::Dispatch;
use super::in_step;
use super::recovery::restore_operator;
use super::router::Router;
use crate::exchange::Message;
use crate::worker::execution::Shared;

pub struct Link<'a> {
    pub id: NodeId,
    pub node: &'a Node,
    pub role: Role,
    /// The link that it reads, unless it is the head.
    pub feeder: Option<usize>,
    /// The highest that it has had. After a restore, that is ahead of its inputs for a while.
    pub watermark: Time,
    /// The watermark that it has passed on.
    pub passed: Time,
    /// Since the last barrier.
    pub counts: Counts,
    /// The links that read this one.
    pub fused: Vec<usize>,
    /// The edges to other stages.
    pub routers: Vec<(Port, Router<'a>)>,
    pub has_rejection_reader: bool,
}

pub enum Role {
    /// Its rows are handed to the chain ready-made.
    Source,
    Operator(Box<dyn Operator>),
    /// With a dispatch, its output does not wait for a checkpoint.
    Sink(Box<dyn Writer>, Option<Dispatch>),
}

impl<'a> Link<'a> {
    pub fn open(
        shared: &'a Arc<Shared>,
        id: NodeId,
        channel: usize,
        members: &[NodeId],
    ) -> Result<Self> {
        let node = &shared.plan.nodes[id];
        let role = match &node.work {
            Work::Source(_) => Ok(Role::Source),
            Work::Operator(factory) => {
                restore_operator(shared, node, &**factory, channel).map(Role::Operator)
            }
            Work::Sink(sink) => {
                let spawn = || Dispatch::spawn(shared, id, sink.clone(), channel);
                let dispatch = (!sink.is_staged()).then(spawn);
                let writer = sink.writer(&shared.context(node, channel));
                writer.map(|writer| Role::Sink(writer, dispatch))
            }
        };
        let mut link = Self {
            id,
            node,
            role: role.map_err(in_step(node))?,
            feeder: node.inputs.first().and_then(|input| members.binary_search(&input.node).ok()),
            watermark: shared.saved(node).watermark,
            passed: Time::MIN,
            counts: Counts::default(),
            fused: Vec::new(),
            routers: Vec::new(),
            has_rejection_reader: false,
        };
        for (reader, reading) in shared.plan.nodes.iter().enumerate() {
            for (input, edge) in reading.inputs.iter().enumerate().filter(|(_, e)| e.node == id) {
                link.has_rejection_reader |= edge.port == Port::Rejected;
                match members.binary_search(&reader) {
                    Ok(fused) => link.fused.push(fused),
                    Err(_) => link
                        .routers
                        .push((edge.port, Router::open(shared, reader, input, channel)?)),
                }
            }
        }
        Ok(link)
    }

    pub fn operator(&self) -> Option<&dyn Operator> {
        match &self.role {
            Role::Operator(operator) => Some(&**operator),
            Role::Source | Role::Sink(..) => None,
        }
    }

    /// What its next call starts from.
    pub fn output(&self, shared: &Shared) -> Output {
        let is_blocked = self.node.flow == Flow::Queues
            && (shared.signals.borrow().pace.paused.contains(&self.id)
                || self.routers.iter().any(|(_, router)| !router.has_room()));
        Output { is_blocked, ..Output::default() }
    }

    pub fn broadcast(&self, message: &Message) -> Result<()> {
        self.routers.iter().try_for_each(|(_, router)| router.broadcast(message))
    }
}
