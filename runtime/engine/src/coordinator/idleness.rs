//! Keeps idle sources from holding windows open.
//!
//! An idle channel is not left out of the watermark downstream. It is told how far the others are,
//! and sends that watermark as its own. So along every edge the watermark only ever rises, and no
//! node's is ahead of a node that feeds it, which combining before a shuffle relies on.

use std::collections::{BTreeMap, BTreeSet};

use millrace_dataflow::{NodeId, Plan, Time, Work};

use crate::protocol::{SourceClock, TaskId};
use crate::stages::source_tasks;

pub struct Idleness {
    /// For each node that keeps state, the sources that feed it.
    meetings: BTreeSet<BTreeSet<NodeId>>,
    clocks: BTreeMap<TaskId, SourceClock>,
    floors: BTreeMap<NodeId, Time>,
}

impl Idleness {
    pub fn new(plan: &Plan) -> Self {
        let mut fed_by: Vec<BTreeSet<NodeId>> = Vec::new();
        let mut meetings = BTreeSet::new();
        for (id, node) in plan.nodes.iter().enumerate() {
            let mut sources: BTreeSet<_> =
                node.inputs.iter().flat_map(|input| &fed_by[input.node]).copied().collect();
            match node.work {
                Work::Source(_) => drop(sources.insert(id)),
                _ if node.signature.is_some() => drop(meetings.insert(sources.clone())),
                _ => {}
            }
            fed_by.push(sources);
        }
        let unheard = SourceClock { watermark: Some(Time::MIN), highest_time: Time::MIN };
        let clocks = source_tasks(plan).map(|task| (task, unheard)).collect();
        Self { meetings, clocks, floors: BTreeMap::new() }
    }

    /// Takes a channel's clock, and gives the floors of the idle sources if they have changed.
    pub fn update(&mut self, task: TaskId, clock: SourceClock) -> Option<BTreeMap<NodeId, Time>> {
        self.clocks.insert(task, clock);
        let mut floors = BTreeMap::new();
        for sources in &self.meetings {
            let met = || self.clocks.iter().filter(|(task, _)| sources.contains(&task.head));
            let floor = Floor::among(met().map(|(_, clock)| clock));
            for (task, _) in met().filter(|(_, clock)| clock.watermark.is_none()) {
                let lowest = floors.entry(task.head).or_insert(floor);
                *lowest = floor.min(*lowest);
            }
        }
        let floors = floors.into_iter().map(|(source, floor)| (source, floor.time())).collect();
        (floors != self.floors).then(|| {
            self.floors.clone_from(&floors);
            floors
        })
    }
}

/// How far an idle source may go. Where it meets several others, the least of these counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Floor {
    /// To the slowest channel that is still reading, whose windows it must not hold open.
    Reading(Time),
    /// To the highest time seen, as all are idle.
    Highest(Time),
}

impl Floor {
    fn among<'a>(clocks: impl Iterator<Item = &'a SourceClock> + Clone) -> Self {
        let reading = clocks.clone().filter_map(|clock| clock.watermark).filter(|&w| w < Time::MAX);
        let highest = || clocks.map(|clock| clock.highest_time).max().unwrap_or(Time::MIN);
        reading.min().map_or_else(|| Self::Highest(highest()), Self::Reading)
    }

    fn time(self) -> Time {
        let (Self::Reading(time) | Self::Highest(time)) = self;
        time
    }
}
