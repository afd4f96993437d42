//! Lets a new coordinator take running tasks over as they are, so that its coming pauses nothing.

use millrace_dataflow::Plan;
use millrace_state::Manifest;

use super::roster::Roster;
use crate::protocol::{Orphan, Placement};
use crate::stages;

/// What can be done with the orphans that have joined.
#[derive(Debug, PartialEq)]
pub enum Prospect {
    /// They can go on, and this is where they run.
    Adoptable(Placement),
    /// They could if the rest of their workers came.
    Incomplete,
    Hopeless,
}

/// Orphans can go on if the last barrier that they heard of is the one in `manifest`, and its output
/// is out. They then stand exactly as a coordinator leaves them between two checkpoints.
pub fn prospect(roster: &Roster, manifest: &Manifest, plan: &Plan) -> Prospect {
    let expected = (manifest.epoch, manifest.checkpoint, stages::outline(plan));
    let fits = |orphan: &Orphan| (orphan.epoch, orphan.checkpoint, orphan.outline) == expected;
    match roster.orphans().next() {
        Some((_, any))
            if invites_adoption(manifest) && roster.orphans().all(|(_, orphan)| fits(orphan)) =>
        {
            renumbered(roster, &any.regions).map_or(Prospect::Incomplete, Prospect::Adoptable)
        }
        _ => Prospect::Hopeless,
    }
}

/// Whether a coordinator that finds `manifest` would let the tasks that took it go on.
pub fn invites_adoption(manifest: &Manifest) -> bool {
    let Manifest { is_adoptable, snapshot, .. } = manifest;
    *is_adoptable && snapshot.unreleased_sink().is_none() && snapshot.dead_letters.is_empty()
}

/// The orphans' placement under the ids that their workers now have, if all have joined.
pub fn renumbered(roster: &Roster, regions: &Placement) -> Option<Placement> {
    let mut regions = regions.clone();
    for (host, _) in regions.values_mut().flat_map(|region| &mut region.hosts) {
        (*host, _) = roster.orphans().find(|(_, orphan)| orphan.worker == *host)?;
    }
    Some(regions)
}
