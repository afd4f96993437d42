//! Works out the changes that bring a job's children in line with its course.

mod claim;
mod deployments;

use k8s_openapi::DeepMerge;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Service};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use serde::Serialize;

use crate::children::{self, Pods};
use crate::course::Course;
use crate::job::{Job, owns};
use crate::memory::hash;
use crate::observe::Observed;
use crate::reason::{Finding, Reason};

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

pub fn decide(job: &Job, observed: &Observed, course: &Course) -> Decision {
    let mut decider = Decider { job, observed, course, decision: Decision::default() };
    decider.token();
    let has_service = decider.service();
    let has_claim = decider.claim();
    if let Some(pods) = Pods::new(job, observed, &course.target.pods)
        && has_service
        && decider.leave_other_store()
        && (has_claim || observed.coordinator(job).is_some())
    {
        decider.deployments(&pods);
    }
    decider.decision
}

/// The methods that return a `bool` tell whether pods may rely on that child.
struct Decider<'a> {
    job: &'a Job,
    observed: &'a Observed,
    course: &'a Course,
    decision: Decision,
}

impl Decider<'_> {
    fn token(&mut self) {
        let found = self.observed.token.as_ref();
        if self.may_have(found) && found.is_none() {
            self.decision.changes.push(Change::CreateToken);
        }
    }

    fn service(&mut self) -> bool {
        let found = self.observed.service.as_ref();
        let ours = self.may_have(found);
        if ours {
            self.apply(children::service(self.job), found, Change::ApplyService);
        }
        ours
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
        let hash = hash(&wanted);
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
