//! Tells sources when to wait: for a slower source, for a congested step or for a lookup.
//!
//! Rows are held back only where they are read. Blocking an input further down would trap barriers,
//! and would deadlock where two inputs share a source.

use std::collections::{BTreeMap, BTreeSet};

use millrace_dataflow::{Feed, NodeId, Plan, Time};

use super::idleness;
use crate::protocol::{Pace, SourceClock, TaskId, TaskReport};
use crate::{stages, upstream};

pub struct Pacing {
    /// For each node that keeps state, the sources that feed it.
    meetings: BTreeSet<BTreeSet<NodeId>>,
    paced_groups: BTreeSet<BTreeSet<NodeId>>,
    clocks: BTreeMap<TaskId, SourceClock>,
    congested: BTreeMap<TaskId, BTreeSet<NodeId>>,
    /// Those that are not loaded yet.
    lookups: Vec<Lookup>,
    told: Pace,
}

struct Lookup {
    feed: Feed,
    sources: BTreeSet<NodeId>,
    loading: BTreeSet<TaskId>,
    waiting: BTreeSet<NodeId>,
}

impl Pacing {
    pub fn new(plan: &Plan) -> Self {
        let stateful = plan.nodes.iter().filter(|node| node.signature.is_some());
        let unheard = SourceClock { watermark: Some(Time::MIN), highest_time: Time::MIN };
        let mut lookups = Vec::new();
        for node in &plan.nodes {
            for input in node.inputs.iter().filter(|input| input.feed != Feed::Stream) {
                // A step on the way may still hold rows when their sources have ended.
                let sources = upstream::sources(plan, input);
                let loading = stages::tasks(plan).filter(|task| match input.feed {
                    Feed::Whole => stages::members(plan, task.head).contains(&input.node),
                    _ => sources.contains(&task.head),
                });
                let (loading, waiting) = (loading.collect(), upstream::streams(plan, node));
                lookups.push(Lookup { feed: input.feed, sources, loading, waiting });
            }
        }
        Self {
            meetings: stateful.map(|node| upstream::streams(plan, node)).collect(),
            paced_groups: upstream::paced_groups(plan),
            clocks: stages::source_tasks(plan).map(|task| (task, unheard)).collect(),
            congested: BTreeMap::new(),
            lookups,
            told: Pace::default(),
        }
    }

    /// Lets no source wait for a lookup whose own sources have all been read up to a moment ago.
    pub fn take_as_loaded(&mut self, is_current: impl Fn(NodeId) -> bool) {
        self.lookups.retain(|lookup| !lookup.sources.iter().all(|&source| is_current(source)));
    }

    /// Takes a task's report, and gives the pace if that has changed.
    pub fn hear(&mut self, task: TaskId, report: TaskReport) -> Option<Pace> {
        match report {
            TaskReport::Clock(clock) => drop(self.clocks.insert(task, clock)),
            TaskReport::Congested(valves) => drop(self.congested.insert(task, valves)),
            TaskReport::CaughtUp => self.note_loaded(task, |feed| feed == Feed::Table),
            TaskReport::Exhausted => self.note_loaded(task, |_| true),
            TaskReport::Saved(_) | TaskReport::Released(_) | TaskReport::Full => return None,
        }
        let pace = Pace {
            floors: idleness::floors(&self.meetings, &self.clocks),
            slowest: self.slowest(),
            paused: self.congested.values().flatten().copied().collect(),
        };
        (pace != self.told).then(|| {
            self.told.clone_from(&pace);
            pace
        })
    }

    /// The sources that wait for a lookup. Only a barrier may start them: it reaches the lookup
    /// behind the rows that were loaded, and ahead of theirs.
    pub fn waiting(&self) -> BTreeSet<NodeId> {
        self.lookups.iter().flat_map(|lookup| &lookup.waiting).copied().collect()
    }

    fn note_loaded(&mut self, task: TaskId, suffices: impl Fn(Feed) -> bool) {
        self.lookups.retain_mut(|lookup| {
            if suffices(lookup.feed) {
                lookup.loading.remove(&task);
            }
            !lookup.loading.is_empty()
        });
    }

    /// Nobody keeps pace with a source that waits, as it may be waiting for them.
    fn slowest(&self) -> BTreeMap<NodeId, (Time, TaskId)> {
        let (waiting, mut slowest) = (self.waiting(), BTreeMap::new());
        for sources in &self.paced_groups {
            let is_met = |head| sources.contains(head) && !waiting.contains(head);
            let met = self.clocks.iter().filter(|(task, _)| is_met(&task.head));
            let reading = met.filter_map(|(&task, clock)| Some((clock.watermark?, task)));
            let Some(last) = reading.min() else { continue };
            for &source in sources {
                let lowest = slowest.entry(source).or_insert(last);
                *lowest = last.min(*lowest);
            }
        }
        slowest
    }
}
