//! Works out the changes that bring a job's children in line with its spec.

use k8s_openapi::DeepMerge;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use millrace_crds::{OnDelete, labels};
use millrace_engine::Activity;
use serde::Serialize;

use crate::children::{self, Pods};
use crate::job::{Job, owns};
use crate::observe::Observed;
use crate::reason::{Finding, Reason};
use crate::{Settings, remount};

/// Holds a hash of a child as it was last applied.
const APPLIED_ANNOTATION: &str = "millrace.dev/applied";

/// One call to the API server.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    CreateToken,
    ApplyClaim(Box<PersistentVolumeClaim>),
    SetClaimOwners(Vec<OwnerReference>),
    ApplyService(Box<Service>),
    ApplyDeployment(Box<Deployment>),
    DeleteDeployment(String),
}

/// What to do for a job, and what stands in the way.
#[derive(Debug, Default)]
pub struct Decision {
    pub changes: Vec<Change>,
    pub obstacles: Vec<Finding>,
}

/// A coordinator's last word on a generation. It holds while the coordinator is away.
#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Completed,
    /// The generation before it runs on.
    Refused(String),
}

pub fn verdict(job: &Job, observed: &Observed) -> Option<Verdict> {
    let report = observed.report();
    if let Some(refusal) = report.and_then(|report| report.refusal.clone()) {
        return Some(Verdict::Refused(refusal));
    }
    let status = job.stored.status();
    let remembered = |reason: Reason| {
        reason.message_in(&status).filter(|_| status.observed_generation == Some(job.generation()))
    };
    let reported_complete = report.is_some_and(|report| {
        report.activity == Activity::Completed && report.generation == Some(job.generation())
    });
    if reported_complete || remembered(Reason::Completed).is_some() {
        return Some(Verdict::Completed);
    }
    // One that waits for pods with other folders has not been shown what a ConfigMap now holds.
    let is_away = report.is_none() && !remount::is_pending(job, observed);
    let refusal = remembered(Reason::SpecRefused).filter(|_| is_away)?;
    Some(Verdict::Refused(refusal.to_owned()))
}

pub fn decide(job: &Job, observed: &Observed, settings: &Settings) -> Decision {
    let mut decider = Decider { job, observed, decision: Decision::default() };
    let token_uid = decider.token();
    let has_service = decider.service();
    let has_claim = decider.claim();
    if let Some(token_uid) = token_uid.filter(|_| has_service) {
        let pods = Pods { job, settings, token_uid, mounts: remount::wanted(job, observed) };
        let verdict = verdict(job, observed);
        let has_coordinator = has_claim
            && !remount::awaits_workers(job, observed)
            && decider.deployment(children::coordinator(&pods));
        // Workers are of no use without a coordinator, and must not follow an edit that it refused.
        if (has_coordinator || observed.coordinator(job).is_some())
            && !matches!(verdict, Some(Verdict::Refused(_)))
        {
            decider.workers(&pods, verdict == Some(Verdict::Completed));
        }
    }
    decider.decision
}

/// The methods that return a `bool` tell whether pods may rely on that child.
struct Decider<'a> {
    job: &'a Job,
    observed: &'a Observed,
    decision: Decision,
}

impl<'a> Decider<'a> {
    /// The uid of the job's token, once there is one.
    fn token(&mut self) -> Option<&'a str> {
        let Some(secret) = &self.observed.token else {
            self.decision.changes.push(Change::CreateToken);
            return None;
        };
        self.may_have(Some(secret)).then_some(secret.metadata.uid.as_deref()?)
    }

    fn service(&mut self) -> bool {
        let found = self.observed.service.as_ref();
        let ours = self.may_have(found);
        if ours {
            self.apply(children::service(self.job), found, Change::ApplyService);
        }
        ours
    }

    fn deployment(&mut self, wanted: Deployment) -> bool {
        let found = self.observed.deployments.get(&wanted.name_any());
        let ours = self.may_have(found);
        if ours {
            self.apply(wanted, found, Change::ApplyDeployment);
        }
        ours
    }

    fn workers(&mut self, pods: &Pods, completed: bool) {
        let Self { job, observed, .. } = *self;
        for (region, &width) in &job.widths {
            self.deployment(children::workers(pods, region, if completed { 0 } else { width }));
        }
        // The workers of a removed region are needed until the coordinator has switched over.
        let switched = observed.report().is_some_and(|it| it.generation == Some(job.generation()));
        if !(switched || completed) {
            return;
        }
        for (name, found) in &observed.deployments {
            let region = found.labels().get(labels::REGION);
            if owns(&job.stored, found) && region.is_some_and(|it| !job.widths.contains_key(it)) {
                self.decision.changes.push(Change::DeleteDeployment(name.clone()));
            }
        }
    }

    fn claim(&mut self) -> bool {
        let Self { job, observed, .. } = *self;
        if let Some(obstacle) = claim_obstacle(job, observed) {
            self.decision.obstacles.push(obstacle);
            return false;
        }
        let volume = job.volume();
        if volume.claim_name.is_none() {
            let found = observed.claim.as_ref();
            self.apply(children::claim(job, found), found, Change::ApplyClaim);
        }
        // Only an owner makes Kubernetes delete a claim, and one that the job names gets none.
        let doomed = volume.claim_name.is_none() && volume.on_delete == Some(OnDelete::Delete);
        if let Some(claim) = observed.claim.as_ref().filter(|it| owns(&job.stored, *it) != doomed) {
            let mut owners = claim.owner_references().to_vec();
            owners.retain(|owner| Some(&owner.uid) != job.stored.metadata.uid.as_ref());
            owners.extend(job.stored.controller_owner_ref(&()).filter(|_| doomed));
            self.decision.changes.push(Change::SetClaimOwners(owners));
        }
        true
    }

    /// Whether a child's name is free or already the job's. If not, that is an obstacle.
    fn may_have<K: Resource<DynamicType = ()>>(&mut self, found: Option<&K>) -> bool {
        let foreign = found.filter(|found| !owns(&self.job.stored, *found));
        self.decision.obstacles.extend(foreign.map(name_taken));
        foreign.is_none()
    }

    /// Applies `wanted` unless that would change nothing. The hash shows a field that is no
    /// longer wanted, and the merge one that somebody else has edited.
    fn apply<K>(&mut self, mut wanted: K, found: Option<&K>, change: fn(Box<K>) -> Change)
    where
        K: Resource + Serialize + DeepMerge + Clone + PartialEq,
    {
        let hash = crc32fast::hash(&serde_json::to_vec(&wanted).expect("a child is plain data"));
        wanted.annotations_mut().insert(APPLIED_ANNOTATION.into(), format!("{hash:08x}"));
        let up_to_date = found.is_some_and(|found| {
            let mut merged = found.clone();
            merged.merge_from(wanted.clone());
            merged == *found
        });
        if !up_to_date {
            self.decision.changes.push(change(Box::new(wanted)));
        }
    }
}

fn name_taken<K: Resource<DynamicType = ()>>(found: &K) -> Finding {
    Reason::NameTaken.because(format!(
        "the {} {} exists and was not made for this job; remove it, or rename the job",
        K::kind(&()),
        found.name_any()
    ))
}

fn claim_obstacle(job: &Job, observed: &Observed) -> Option<Finding> {
    let name = job.claim_name();
    let named = job.volume().claim_name.is_some();
    if let Some(rival) = rival(job, observed) {
        return Some(Reason::ClaimInUse.because(format!(
            "the job {rival} keeps its checkpoints on the claim {name}; each job needs its own"
        )));
    }
    let Some(claim) = &observed.claim else {
        let message = format!("the claim {name} does not exist; create it, or unset claimName");
        return named.then(|| Reason::ClaimUnavailable.because(message));
    };
    if claim.metadata.deletion_timestamp.is_some() {
        return Some(
            Reason::ClaimUnavailable.because(format!("the claim {name} is being deleted")),
        );
    }
    // A claim that an earlier job of this name has left behind has the label and no owner.
    let labelled = claim.labels().get(labels::JOB).is_some_and(|it| it == job.names.job());
    let retained = labelled && claim.owner_references().is_empty();
    (!(named || retained || owns(&job.stored, claim))).then(|| name_taken(claim))
}

/// The job that has a better right to the claim: the one that mounts it, or else an older one.
fn rival(job: &Job, observed: &Observed) -> Option<String> {
    let (claim, neighbours) = (job.claim_name(), &observed.neighbours);
    if let Some(holder) = neighbours.coordinators.iter().find(|it| children::mounts(it, &claim)) {
        return holder.labels().get(labels::JOB).cloned();
    }
    let seniority = (job.stored.creation_timestamp(), job.stored.name_any());
    (neighbours.jobs.iter())
        .filter(|other| other.claim_name().as_ref() == Some(&claim))
        .find(|other| (other.creation_timestamp(), other.name_any()) < seniority)
        .map(|other| other.name_any())
}
