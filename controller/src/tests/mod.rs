//! The decisions, tested with values. `tests/e2e/test_cluster.py` runs them on Kubernetes.

mod claims;
mod deciding;
mod mounting;
mod pods;
mod reporting;
mod specs;

use k8s_openapi::api::apps::v1::{Deployment, DeploymentStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use millrace_crds::StreamJobStatus;
use millrace_engine::{Activity, JobReport};
use millrace_plan::ConfigMaps;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::apply::Shortfall;
use crate::decide::{Change, Decision, decide};
use crate::job::{Job, StoredJob};
use crate::observe::Observed;
use crate::{Settings, children, status};

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Steps in the regions `main` and `heavy`, and the given fields of the spec.
fn stored(name: &str, mut spec: Value) -> StoredJob {
    spec.as_object_mut().unwrap().entry("steps").or_insert(json!([
        {"name": "numbers", "source": {"generate": {}}},
        {"name": "out", "region": "heavy", "sink": {"discard": {}}},
    ]));
    if spec["regions"]["heavy"].is_null() {
        spec["regions"]["heavy"] = json!({});
    }
    let uid = format!("uid-of-{name}");
    parse(json!({
        "metadata": {"name": name, "namespace": "plant", "uid": uid, "generation": 1},
        "spec": spec,
    }))
}

fn check(stored: StoredJob) -> Result<Job, String> {
    Job::check(stored, &ConfigMaps::new())
}

/// A job named `pump`, and as much of a cluster as its decisions need.
struct World {
    job: Job,
    observed: Observed,
    settings: Settings,
    seconds: i64,
}

impl World {
    fn new(spec: Value) -> Self {
        let settings = Settings {
            image: "millrace:1".into(),
            image_pull_policy: "Never".into(),
            image_pull_secrets: vec!["registry".into()],
        };
        let job = check(stored("pump", spec)).unwrap();
        Self { job, observed: Observed::default(), settings, seconds: 0 }
    }

    fn running(spec: Value) -> Self {
        let mut world = Self::new(spec);
        world.settle();
        world.hear(Activity::Running);
        world.settle();
        world
    }

    fn edit(&mut self, spec: Value) {
        let mut edited = self.job.stored.clone();
        edited.spec = stored("pump", spec).spec;
        edited.metadata.generation = Some(self.job.generation() + 1);
        self.job = check(edited).unwrap();
    }

    /// The coordinator reports on the current generation, with all its workers.
    fn hear(&mut self, activity: Activity) -> &mut JobReport {
        let widths = self.job.widths.iter();
        let report = JobReport {
            activity,
            generation: Some(self.job.generation()),
            full_width: true,
            workers: widths.map(|(region, &width)| (region.clone(), width as usize)).collect(),
            ..JobReport::default()
        };
        self.observed.answer.insert(Ok(report)).as_mut().unwrap()
    }

    fn decide(&self) -> Decision {
        decide(&self.job, &self.observed, &self.settings)
    }

    /// A round in which every change succeeds, and no pod has time to start.
    fn round(&mut self) -> StreamJobStatus {
        let Decision { changes, obstacles } = self.decide();
        changes.into_iter().for_each(|change| self.make(change));
        self.seconds += 1;
        let now = Time(Timestamp::from_second(self.seconds).unwrap());
        let shortfall = Shortfall { obstacles, notices: Vec::new() };
        let status = status::of(&self.job, &self.observed, shortfall, now);
        self.job.stored.status = json!(status);
        status
    }

    /// Rounds until nothing is left to change, after which all pods start.
    fn settle(&mut self) -> StreamJobStatus {
        self.round();
        self.round();
        assert_eq!(self.decide().changes, []);
        for deployment in self.observed.deployments.values_mut() {
            let replicas = deployment.spec.as_ref().and_then(|spec| spec.replicas);
            deployment.status = Some(DeploymentStatus {
                replicas,
                updated_replicas: replicas,
                ready_replicas: replicas,
                ..DeploymentStatus::default()
            });
        }
        self.round()
    }

    fn make(&mut self, change: Change) {
        let observed = &mut self.observed;
        match change {
            Change::CreateToken => {
                let secret = observed.token.insert(children::secret(&self.job, "sesame"));
                secret.metadata.uid = Some(format!("made-at-{}", self.seconds));
            }
            Change::ApplyClaim(mut claim) => {
                let found = observed.claim.take();
                claim.metadata.owner_references = found.and_then(|it| it.metadata.owner_references);
                observed.claim = Some(*claim);
            }
            Change::SetClaimOwners(owners) => {
                *observed.claim.as_mut().unwrap().owner_references_mut() = owners;
            }
            Change::ApplyService(service) => observed.service = Some(*service),
            Change::ApplyDeployment(it) => drop(observed.deployments.insert(it.name_any(), *it)),
            Change::DeleteDeployment(name) => drop(observed.deployments.remove(&name)),
        }
    }

    fn coordinator(&self) -> Value {
        json!(self.observed.deployments.get("pump-coordinator"))
    }

    fn workers(&self, region: &str) -> Value {
        json!(self.observed.deployments.get(&self.job.names.workers(region)))
    }

    fn workers_mut(&mut self, region: &str) -> &mut Deployment {
        self.observed.deployments.get_mut(&self.job.names.workers(region)).unwrap()
    }
}

fn reason(status: &StreamJobStatus) -> &str {
    &status.conditions[0].reason
}

fn message(status: &StreamJobStatus) -> &str {
    &status.conditions[0].message
}
