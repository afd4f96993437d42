//! The decisions, tested with values. The tests in `tests/e2e` run them on Kubernetes.

mod claims;
mod deciding;
mod healing;
mod kubernetes;
mod mounting;
mod pods;
mod reporting;
mod specs;
mod stores;
mod suspending;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use millrace_crds::StreamJobStatus;
use millrace_engine::{Activity, JobReport, Order};
use millrace_plan::ConfigMaps;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::apply::Shortfall;
use crate::course::Course;
use crate::decide::{Change, Decision, decide};
use crate::job::{self, Job, StoredJob, Version};
use crate::names::Names;
use crate::observe::{Observed, is_in_phase};
use crate::reason::Reason;
use crate::shape::Shape;
use crate::storage::Origin;
use crate::{Settings, children, order, rollout, status};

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

fn check(stored: &StoredJob) -> Result<(Shape, Version), String> {
    let settings = Settings {
        image: "millrace:1".into(),
        image_pull_policy: "Never".into(),
        image_pull_secrets: vec!["registry".into()],
    };
    job::check(stored, &ConfigMaps::new(), &settings)
}

/// A job named `pump`, and as much of a cluster as its decisions need.
struct World {
    stored: StoredJob,
    checked: Result<(Shape, Version), String>,
    origin: Option<Origin>,
    observed: Observed,
    /// What the coordinator says whenever it has a ready pod.
    answer: Option<Result<JobReport, String>>,
    /// Whether a pod with this spec cannot start.
    is_broken: fn(&Value) -> bool,
    seconds: i64,
}

impl World {
    fn new(spec: Value) -> Self {
        let stored = stored("pump", spec);
        Self {
            checked: check(&stored),
            stored,
            origin: None,
            observed: Observed::default(),
            answer: None,
            is_broken: |_| false,
            seconds: 0,
        }
    }

    fn running(spec: Value) -> Self {
        let mut world = Self::new(spec);
        world.hear(Activity::Running);
        world.settle();
        world
    }

    fn edit(&mut self, spec: Value) {
        self.stored.spec = stored("pump", spec).spec;
        *self.stored.metadata.generation.as_mut().unwrap() += 1;
        self.checked = check(&self.stored);
    }

    fn job(&self) -> Job {
        let mut checked = self.checked.clone().map_err(|why| Reason::InvalidSpec.because(why));
        if let Ok((shape, _)) = &mut checked {
            shape.pods.origin.clone_from(&self.origin);
        }
        Job::new(self.stored.clone(), checked).unwrap()
    }

    /// The coordinator reports on the current generation, with all its workers.
    fn hear(&mut self, activity: Activity) -> &mut JobReport {
        let widths = self.job().shape.widths.into_iter();
        self.answer = Some(Ok(JobReport {
            activity,
            generation: self.stored.metadata.generation,
            checkpoint: 1,
            full_width: true,
            workers: widths.map(|(region, width)| (region, width as usize)).collect(),
            ..JobReport::default()
        }));
        self.report()
    }

    fn report(&mut self) -> &mut JobReport {
        self.answer.as_mut().unwrap().as_mut().unwrap()
    }

    fn order(&self) -> Order {
        order::order(&self.job(), &self.observed)
    }

    fn now(&self) -> Timestamp {
        Timestamp::from_second(self.seconds).unwrap()
    }

    fn decide(&mut self) -> (Course, Decision) {
        let (job, order) = (self.job(), self.order());
        let is_there = self.observed.coordinator(&job).is_some_and(rollout::has_ready_pod);
        let answer = self.answer.clone().filter(|_| is_there);
        self.observed.answer = answer.map(|it| it.map(|report| order::about(&order, report)));
        let course = Course::of(&job, &self.observed, self.now());
        let decision = decide(&job, &self.observed, &course);
        (course, decision)
    }

    /// A round in which every change succeeds, and no pod has time to start.
    fn round(&mut self) -> StreamJobStatus {
        self.seconds += 1;
        let (course, Decision { changes, obstacles }) = self.decide();
        changes.into_iter().for_each(|change| self.make(change));
        let shortfall = Shortfall { obstacles, notices: Vec::new() };
        let status = status::of(&self.job(), &self.observed, &course, shortfall, self.now());
        self.stored.status = json!(status);
        status
    }

    /// A round, after which pods start.
    fn step(&mut self) {
        self.round();
        kubernetes::run(&mut self.observed, self.is_broken);
    }

    fn settle(&mut self) -> StreamJobStatus {
        (0..10).for_each(|_| self.step());
        let status = self.round();
        assert_eq!(self.decide().1.changes, []);
        status
    }

    fn make(&mut self, change: Change) {
        let (job, observed) = (self.job(), &mut self.observed);
        match change {
            Change::CreateToken => {
                let secret = observed.token.insert(children::secret(&job, "sesame"));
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
            Change::ApplyDeployment(mut deployment) => {
                let found = observed.deployments.remove(&deployment.name_any()).unwrap_or_default();
                deployment.metadata.generation = Some(found.metadata.generation.unwrap_or(0) + 1);
                deployment.status = found.status;
                observed.deployments.insert(deployment.name_any(), *deployment);
            }
            Change::DeleteDeployment(name) => drop(observed.deployments.remove(&name)),
        }
    }

    fn coordinator(&self) -> Value {
        json!(self.observed.deployments.get("pump-coordinator"))
    }

    fn workers(&self, region: &str) -> Value {
        json!(self.observed.deployments.get(&Names::new("pump").unwrap().workers(region)))
    }

    /// Of the coordinator, `main` and `heavy`.
    fn replicas(&self) -> [Value; 3] {
        let all = [self.coordinator(), self.workers("main"), self.workers("heavy")];
        all.map(|deployment| deployment["spec"]["replicas"].clone())
    }

    /// The specs of those that work for the job.
    fn running_pods(&self) -> Vec<Value> {
        let running = self.observed.pods.iter().filter(|pod| is_in_phase(pod, "Running"));
        running.filter(|pod| pod.name_any() != "pump-trial").map(|pod| json!(pod.spec)).collect()
    }

    fn workers_mut(&mut self, region: &str) -> &mut Deployment {
        self.observed.deployments.get_mut(&Names::new("pump").unwrap().workers(region)).unwrap()
    }
}

fn reason(status: &StreamJobStatus) -> &str {
    &status.conditions[0].reason
}

fn message(status: &StreamJobStatus) -> &str {
    &status.conditions[0].message
}
