//! Keeps idle sources from holding windows open.
//!
//! An idle channel is not left out of the watermark downstream. It is told how far the others are,
//! and sends that watermark as its own. So along every edge the watermark only ever rises, and no
//! node's is ahead of a node that feeds it, which combining before a shuffle relies on.

use std::collections::{BTreeMap, BTreeSet};

use millrace_dataflow::{NodeId, Time};

use crate::protocol::{SourceClock, TaskId};

/// The watermark that the idle channels of each source may take. Each of `meetings` holds the
/// sources that feed one node with state.
pub fn floors(
    meetings: &BTreeSet<BTreeSet<NodeId>>,
    clocks: &BTreeMap<TaskId, SourceClock>,
) -> BTreeMap<NodeId, Time> {
    let mut floors = BTreeMap::new();
    for sources in meetings {
        let met = || clocks.iter().filter(|(task, _)| sources.contains(&task.head));
        let floor = Floor::among(met().map(|(_, clock)| clock));
        for (task, _) in met().filter(|(_, clock)| clock.watermark.is_none()) {
            let lowest = floors.entry(task.head).or_insert(floor);
            *lowest = floor.min(*lowest);
        }
    }
    floors.into_iter().map(|(source, floor)| (source, floor.time())).collect()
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
