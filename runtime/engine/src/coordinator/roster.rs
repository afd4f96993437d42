//! The workers that have joined, and which of them should host which channel.

use std::collections::{BTreeMap, BTreeSet};

use millrace_dataflow::{KEY_GROUPS, Plan};

use super::deal::deal;
use crate::protocol::{Orphan, Placement, RegionAssignment, Registration, WorkerId};

#[derive(Default)]
pub struct Roster {
    members: BTreeMap<WorkerId, Member>,
}

struct Member {
    registration: Registration,
    is_draining: bool,
}

impl Roster {
    pub fn join(&mut self, worker: WorkerId, registration: Registration) {
        self.members.insert(worker, Member { registration, is_draining: false });
    }

    pub fn leave(&mut self, worker: WorkerId) -> Option<Registration> {
        self.members.remove(&worker).map(|member| member.registration)
    }

    pub fn drain(&mut self, worker: WorkerId) {
        self.members.entry(worker).and_modify(|member| member.is_draining = true);
    }

    pub fn draining(&self) -> Vec<WorkerId> {
        self.members.iter().filter(|(_, member)| member.is_draining).map(|(&id, _)| id).collect()
    }

    /// The workers that came with tasks running, and have not been told what becomes of those.
    pub fn orphans(&self) -> impl Iterator<Item = (WorkerId, &Orphan)> {
        self.members
            .iter()
            .filter_map(|(&id, member)| Some((id, member.registration.orphan.as_ref()?)))
    }

    /// Gives those workers up, as they are about to be told.
    pub fn take_orphans(&mut self) -> BTreeSet<WorkerId> {
        let members = self.members.iter_mut();
        members.filter_map(|(&id, member)| member.registration.orphan.take().map(|_| id)).collect()
    }

    /// The workers that mean to stay, by region.
    pub fn staying(&self) -> BTreeMap<&str, Vec<WorkerId>> {
        let mut regions = BTreeMap::<_, Vec<_>>::new();
        for (&id, member) in self.members.iter().filter(|(_, member)| !member.is_draining) {
            regions.entry(&*member.registration.region).or_default().push(id);
        }
        regions
    }

    /// The placement of `plan` that is nearest to `previous`, unless a region has no worker.
    ///
    /// A region that is short of workers runs several channels on each.
    pub fn place(&self, plan: &Plan, previous: &Placement) -> Option<Placement> {
        let (staying, none) = (self.staying(), RegionAssignment::default());
        let place_region = |(name, region): (&String, &millrace_dataflow::Region)| {
            let previous = previous.get(name).unwrap_or(&none);
            let hosts: Vec<_> = previous.hosts.iter().map(|(worker, _)| *worker).collect();
            let hosts = deal(region.width, staying.get(&**name)?, &hosts).into_iter();
            let (channels, owners) = (Vec::from_iter(0..region.width), &previous.key_group_owners);
            // It is asked at every event, and key groups move only when the width changes.
            let is_same_width = previous.hosts.len() == region.width;
            let assignment = RegionAssignment {
                hosts: hosts
                    .map(|id| (id, self.members[&id].registration.address.clone()))
                    .collect(),
                key_group_owners: if is_same_width {
                    owners.clone()
                } else {
                    deal(KEY_GROUPS, &channels, owners)
                },
            };
            Some((name.clone(), assignment))
        };
        plan.regions.iter().map(place_region).collect()
    }
}

/// The workers that host a channel.
pub fn hosts(placement: &Placement) -> BTreeSet<WorkerId> {
    placement.values().flat_map(|region| &region.hosts).map(|(worker, _)| *worker).collect()
}

/// Whether each channel has a worker of its own.
pub fn is_full_width(placement: &Placement) -> bool {
    hosts(placement).len() == placement.values().map(|region| region.hosts.len()).sum::<usize>()
}
