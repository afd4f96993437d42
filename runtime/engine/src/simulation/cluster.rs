//! The pods, what the user wants of them, and the Deployments that keep them coming.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use millrace_dataflow::Epoch;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::coordinator_pod::CoordinatorPod;
use super::input::{self, Record, SENSOR_PARTITION};
use super::job::Spec;
use super::outside::{Broker, Caller, Kafka, Storage};
use super::process::Process;
use super::worker::{self, Exchange};
use super::world::World;
use crate::{Activity, Definition, JobReport, Order};

pub struct Cluster {
    pub world: Arc<World>,
    pub input: Vec<Vec<Record>>,
    pub storage: Arc<Storage>,
    /// Whether workers reach the storage by themselves.
    pub is_storage_shared: bool,
    pub kafka: Arc<Kafka>,
    pub broker: Arc<Broker>,
    pub exchange: Exchange,
    /// When a worker first heard that each epoch had begun.
    pub epochs: Mutex<BTreeMap<Epoch, Instant>>,
    pub order_changed: Notify,
    wishes: Mutex<Wishes>,
    pods: Mutex<Pods>,
}

/// The job's resource.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub spec: Spec,
    pub suspend: bool,
    pub savepoint: Option<String>,
    generation: i64,
    has_run: bool,
}

#[derive(Default)]
struct Pods {
    started: usize,
    coordinators: Vec<Arc<CoordinatorPod>>,
    workers: Vec<Arc<Process>>,
}

impl Cluster {
    pub fn start(world: &Arc<World>) -> Arc<Self> {
        let input = input::generate(world);
        let spec = Spec { width: world.roll(1..=2), ..Spec::default() };
        let cluster = Arc::new(Self {
            world: world.clone(),
            broker: Arc::new(Broker::new(input[SENSOR_PARTITION].len())),
            input,
            storage: Arc::default(),
            is_storage_shared: world.one_in(2),
            kafka: Arc::default(),
            exchange: Exchange::default(),
            epochs: Mutex::default(),
            order_changed: Notify::new(),
            wishes: Wishes { spec, ..Wishes::default() }.into(),
            pods: Mutex::default(),
        });
        let own = cluster.clone();
        tokio::spawn(async move {
            loop {
                own.reconcile();
                sleep(own.world.millis(20..=800)).await;
            }
        });
        cluster
    }

    pub fn caller(&self, process: &Arc<Process>) -> Caller {
        Caller { world: self.world.clone(), process: process.clone() }
    }

    /// Changes the job's resource.
    pub fn wish(&self, change: impl FnOnce(&mut Wishes)) {
        let mut wishes = self.wishes.lock();
        let before = wishes.spec.clone();
        change(&mut wishes);
        wishes.generation += i64::from(wishes.spec != before);
        self.world.trace(format_args!("the user has {wishes:?}"));
        self.order_changed.notify_waiters();
    }

    pub fn order(&self) -> Order {
        let Wishes { spec, suspend, savepoint, generation, has_run } = self.wishes.lock().clone();
        let (job, instance) = ("job".to_owned(), "only".to_owned());
        let spec = serde_json::to_string(&spec).unwrap();
        let definition = Some(Definition { job, instance, generation, spec });
        Order { definition, suspend, has_run, savepoint, restored_from: None }
    }

    pub fn heed(&self, report: &JobReport) {
        self.wishes.lock().has_run |= report.generation.is_some() && report.checkpoint > 0;
    }

    /// That of the coordinator which holds the store.
    pub fn report(&self) -> Option<JobReport> {
        let term = self.storage.term();
        self.leaders().iter().find_map(|pod| pod.report(term))
    }

    pub async fn completion(&self) {
        let Wishes { spec, generation, .. } = self.wishes.lock().clone();
        let is_complete = |report: JobReport| {
            (report.activity, report.generation, &report.restored_from)
                == (Activity::Completed, Some(generation), &spec.restore_from)
        };
        while !self.report().is_some_and(is_complete) {
            sleep(Duration::from_millis(500)).await;
        }
    }

    /// The pods that answer, and believe that they lead.
    pub fn leaders(&self) -> Vec<Arc<CoordinatorPod>> {
        let pods = self.pods.lock();
        pods.coordinators.iter().filter(|pod| pod.leader().is_some()).cloned().collect()
    }

    pub fn processes(&self) -> Vec<Arc<Process>> {
        let pods = self.pods.lock();
        pods.coordinators.iter().map(|pod| &pod.process).chain(&pods.workers).cloned().collect()
    }

    pub fn start_coordinator(self: &Arc<Self>) {
        let pod = CoordinatorPod::start(self, self.new_process("coordinator"));
        self.pods.lock().coordinators.push(pod);
    }

    /// Starts the pods that are missing, and drains workers that are too many.
    fn reconcile(self: &Arc<Self>) {
        let (width, mut pods) = (self.wishes.lock().spec.width, self.pods.lock());
        pods.coordinators.retain(|pod| !pod.process.is_dead());
        pods.workers.retain(|process| !process.is_dead());
        let has_coordinator = pods.coordinators.iter().any(|pod| !pod.process.is_given_up());
        let counts = |it: &&Arc<Process>| !it.is_given_up() && !it.terminating.is_cancelled();
        let workers = Vec::from_iter(pods.workers.iter().filter(counts).cloned());
        drop(pods);
        if !has_coordinator {
            self.start_coordinator();
        }
        workers.iter().skip(width).for_each(|surplus| surplus.terminating.cancel());
        for _ in workers.len()..width {
            let process = self.new_process("worker");
            worker::start(self, &process);
            self.pods.lock().workers.push(process);
        }
    }

    fn new_process(&self, kind: &str) -> Arc<Process> {
        let mut pods = self.pods.lock();
        pods.started += 1;
        Process::new(format!("{kind}-{}", pods.started))
    }
}
