//! The order in which pods change, so that none gives way to one that cannot start.
//!
//! Workers roll: Kubernetes keeps and heals the old ones until new ones are ready. A coordinator
//! may have to stop before its successor can mount the volume, so a trial pod goes first.

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use millrace_crds::labels;
use millrace_engine::Activity;

use super::{Change, Decider};
use crate::children::{self, Pods, have_same_pods};
use crate::course::{Stage, are_workers_proven};
use crate::diagnose::cannot_start;
use crate::{order, rollout};

impl Decider<'_> {
    /// Deletes the Deployments that use another store, and tells whether there were none.
    pub(super) fn leave_other_store(&mut self) -> bool {
        let ours = self.observed.ours(self.job);
        let astray: Vec<_> = ours.filter(|it| !children::uses(it, self.job.storage())).collect();
        let deletions = astray.iter().map(|it| Change::DeleteDeployment(it.name_any()));
        self.decision.changes.extend(deletions);
        astray.is_empty()
    }

    pub(super) fn deployments(&mut self, wanted: &Pods) {
        let good = Pods { settings: &self.course.memory.good.pods, ..*wanted };
        // Workers are of no use without a coordinator.
        if self.coordinator(wanted, &good) {
            self.workers(wanted, &good);
        }
    }

    fn coordinator(&mut self, pods: &Pods, good: &Pods) -> bool {
        let Self { job, observed, course, .. } = *self;
        let is_needed = course.stage != Stage::Suspended || order::savepoint(job).is_some();
        let [wanted, good] = [pods, good].map(|pods| children::coordinator(pods, is_needed));
        let found = observed.coordinator(job).filter(|found| rollout::replicas(found) > 0);
        let tried = observed.deployment(job, &job.names.trial());
        if have_same_pods(&good, &wanted) || found.is_some_and(|it| have_same_pods(it, &wanted)) {
            self.decision.changes.extend(tried.map(|it| Change::DeleteDeployment(it.name_any())));
            return self.deployment(wanted);
        }
        let trial = children::trial(pods);
        let has_passed =
            tried.is_some_and(|it| have_same_pods(it, &trial) && rollout::is_proven(it));
        self.deployment(trial);
        self.deployment(if has_passed && !self.awaits_workers(pods) { wanted } else { good })
    }

    /// Workers go first, as they need the coordinator to hand over. But one that does not work may
    /// be what keeps them from getting ready, so then it is enough that their pods can start.
    fn awaits_workers(&self, pods: &Pods) -> bool {
        let Self { job, observed, .. } = *self;
        if observed.report().is_some_and(|it| it.activity == Activity::Running) {
            return !are_workers_proven(pods, observed);
        }
        let mut rolling = observed.ours(job).filter(|it| !rollout::is_uniform(it));
        rolling.any(|it| {
            it.labels().contains_key(labels::REGION) && cannot_start(job, observed, it).is_some()
        })
    }

    fn workers(&mut self, pods: &Pods, good: &Pods) {
        let Self { job, observed, course, .. } = *self;
        let are_needed = matches!(course.stage, Stage::Active | Stage::Suspending);
        for (region, &width) in &course.target.widths {
            let replicas = if are_needed { width } else { 0 };
            let [wanted, good] = [pods, good].map(|pods| children::workers(pods, region, replicas));
            // Where there are no pods, the good ones come back first, for an edit to roll over.
            let is_bare = observed.deployment(job, &wanted.name_any()).is_none_or(|found| {
                rollout::replicas(found) == 0
                    || (have_same_pods(found, &good) && !rollout::is_seen(found))
            });
            let has_run = course.memory.good.widths.contains_key(region);
            self.deployment(if is_bare && has_run { good } else { wanted });
        }
        // The coordinator may yet switch to an edit that it took before the spec went bad.
        if course.has_switched || !are_needed || !course.memory.has_run() {
            let is_unused = |found: &&Deployment| {
                let region = found.labels().get(labels::REGION);
                region.is_some_and(|region| !course.target.widths.contains_key(region))
            };
            let unused = observed.ours(job).filter(is_unused);
            self.decision.changes.extend(unused.map(|it| Change::DeleteDeployment(it.name_any())));
        }
    }

    fn deployment(&mut self, wanted: Deployment) -> bool {
        let found = self.observed.deployments.get(&wanted.name_any());
        let ours = self.may_have(found);
        if ours {
            self.apply(wanted, found, Change::ApplyDeployment);
        }
        ours
    }
}
