//! Who gets a claim, and whether it goes with its job.

use kube::{Resource, ResourceExt};
use millrace_crds::{OnDelete, Volume, labels};

use super::{Change, Decider, name_taken};
use crate::children;
use crate::course::Stage;
use crate::job::owns;
use crate::reason::{Finding, Reason};
use crate::storage::Storage;

impl Decider<'_> {
    pub(super) fn claim(&mut self) -> bool {
        let Self { job, observed, .. } = *self;
        let Storage::Claim { name, volume } = job.storage() else { return true };
        if let Some(obstacle) = self.claim_obstacle(name, volume) {
            self.decision.obstacles.push(obstacle);
            return false;
        }
        let found = observed.claim.as_ref();
        if volume.claim_name.is_none() {
            self.apply(children::claim(job, volume, found), found, Change::ApplyClaim);
        }
        // Only an owner makes Kubernetes delete a claim, and one that the job names gets none.
        let doomed = volume.claim_name.is_none()
            && volume.on_delete.map_or_else(|| self.is_spent(), |it| it == OnDelete::Delete);
        if let Some(claim) = found.filter(|it| owns(&job.stored, *it) != doomed) {
            let mut owners = claim.owner_references().to_vec();
            owners.retain(|owner| Some(&owner.uid) != job.stored.metadata.uid.as_ref());
            owners.extend(job.stored.controller_owner_ref(&()).filter(|_| doomed));
            self.decision.changes.push(Change::SetClaimOwners(owners));
        }
        true
    }

    /// Whether the store holds nothing that anybody could still want.
    fn is_spent(&self) -> bool {
        let status = self.job.stored.status();
        let is_empty = match self.observed.report() {
            Some(report) if report.checkpoint > 0 => {
                report.dead_letters == 0 && report.savepoints.is_empty()
            }
            _ => status.dead_letters == 0 && status.savepoints.is_empty(),
        };
        self.course.stage == Stage::Completed && is_empty
    }

    fn claim_obstacle(&self, name: &str, volume: &Volume) -> Option<Finding> {
        let named = volume.claim_name.is_some();
        if let Some(rival) = self.rival(name) {
            return Some(Reason::ClaimInUse.because(format!(
                "the job {rival} keeps its checkpoints on the claim {name}; each job needs its own"
            )));
        }
        let Some(claim) = &self.observed.claim else {
            let message = format!("the claim {name} does not exist; create it, or unset claimName");
            return named.then(|| Reason::ClaimUnavailable.because(message));
        };
        if claim.metadata.deletion_timestamp.is_some() {
            let message = format!("the claim {name} is being deleted");
            return Some(Reason::ClaimUnavailable.because(message));
        }
        // A claim that an earlier job of this name has left behind has the label and no owner.
        let labelled = claim.labels().get(labels::JOB).is_some_and(|it| it == self.job.names.job());
        let retained = labelled && claim.owner_references().is_empty();
        (!(named || retained || owns(&self.job.stored, claim))).then(|| name_taken(claim))
    }

    /// The job that has a better right to the claim: the one that mounts it, or else an older one.
    fn rival(&self, claim: &str) -> Option<String> {
        let (job, neighbours) = (self.job, &self.observed.neighbours);
        let holder = neighbours.coordinators.iter().find(|it| children::uses(it, job.storage()));
        if let Some(holder) = holder {
            return holder.labels().get(labels::JOB).cloned();
        }
        let seniority = (job.stored.creation_timestamp(), job.stored.name_any());
        (neighbours.jobs.iter())
            .filter(|other| other.claim_name().as_deref() == Some(claim))
            .find(|other| (other.creation_timestamp(), other.name_any()) < seniority)
            .map(|other| other.name_any())
    }
}
