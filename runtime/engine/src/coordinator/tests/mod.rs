//! The coordinator's decisions, driven with values and a clock of the test's own.

mod checkpoints;
mod editing;
mod handover;

use std::time::Instant;

use millrace_dataflow::{Checkpoints, Reading, Region, Source, Timing, Work};
use millrace_dataflow::{Committer, Feed, Flow, Input, Port, Routing, Sink, Writer};
use millrace_dataflow::{Context, Epoch, Guarantee, Node, OnError, Partition, Plan, Reader};
use millrace_state::{Bundle, Definition, Manifest, Snapshot, StepState};

use super::control::{Candidate, Control, Effect};
use super::*;
use crate::Activity;
use crate::protocol::{Assignment, News, Orphan, TaskId, TaskReport};

/// Control looks at a plan's shape and never runs it.
struct Unused;

impl Source for Unused {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn partitions(&self) -> millrace_dataflow::Result<Vec<String>> {
        unreachable!()
    }

    fn open(&self, _: &Context, _: &[Partition]) -> millrace_dataflow::Result<Box<dyn Reader>> {
        unreachable!()
    }
}

impl Sink for Unused {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn committer(&self, _: &Context, _: usize) -> millrace_dataflow::Result<Box<dyn Committer>> {
        unreachable!()
    }

    fn writer(&self, _: &Context) -> millrace_dataflow::Result<Box<dyn Writer>> {
        unreachable!()
    }
}

struct Rig {
    control: Control,
    now: Instant,
    epoch: Epoch,
    width: usize,
    stored: Option<Manifest>,
    assigned: Option<Arc<Assignment>>,
    prepared: Option<Arc<Assignment>>,
    /// Those of the next definition.
    checkpoints: Checkpoints,
    savepoint: Option<Result<Manifest, String>>,
    region: &'static str,
    instance: &'static str,
    has_run: bool,
    restored_from: Option<String>,
}

impl Rig {
    fn new(term: u32, found: Result<Option<Manifest>, String>) -> Self {
        Self {
            stored: found.clone().unwrap_or_default(),
            control: Control::new(term, found),
            now: Instant::now(),
            epoch: Epoch::default(),
            width: 0,
            assigned: None,
            prepared: None,
            checkpoints: Checkpoints {
                interval: Duration::from_secs(60),
                ..Checkpoints::default()
            },
            savepoint: None,
            region: "main",
            instance: "",
            has_run: false,
            restored_from: None,
        }
    }

    /// A job whose one step both reads and writes, and that has taken its first checkpoint, on
    /// workers 0 and up.
    fn running(width: usize) -> Self {
        let mut rig = Self::new(1, Ok(None));
        rig.observe(Event::Ordered { suspend: false });
        rig.submit(1, width, "a");
        (0..width as u64).for_each(|worker| rig.join(worker));
        rig.decide();
        rig.save_all(false);
        rig.decide();
        assert_eq!(rig.control.report().activity, Activity::Running);
        rig
    }

    fn submit(&mut self, generation: i64, width: usize, signature: &str) {
        let reading =
            Reading { source: Arc::new(Unused), preparations: vec![], timing: Timing::Untimed };
        let node = |work, inputs| Node {
            step: "step".to_owned(),
            work,
            region: self.region.to_owned(),
            width,
            inputs,
            on_error: OnError::Divert,
            signature: Some(signature.to_owned()),
            ends_step: true,
            is_ranked: false,
            flow: Flow::Free,
            is_pure: false,
        };
        let edge = Input {
            node: 0,
            port: Port::Rows,
            inlet: 0,
            feed: Feed::Stream,
            routing: Routing::Forward,
            columns: vec![],
            skips: None,
            branch: None,
        };
        let nodes = vec![
            node(Work::Source(reading), vec![]),
            node(Work::Sink(Arc::new(Unused)), vec![edge]),
        ];
        let regions = [(self.region.to_owned(), Region { width, is_low_latency: false })].into();
        let plan = Plan { nodes, regions, checkpoints: self.checkpoints.clone() };
        let (job, spec) =
            (String::new(), format!("{width} {signature} {} {:?}", self.region, self.checkpoints));
        self.observe(Event::Submitted(Box::new(Candidate {
            definition: Definition { job, instance: self.instance.into(), generation, spec },
            plan: Ok(Arc::new(plan)),
            savepoint: self.savepoint.clone(),
            incarnation: format!("of-{generation}"),
            has_run: self.has_run,
            restored_from: self.restored_from.clone(),
        })));
    }

    fn observe(&mut self, event: Event) {
        self.control.observe(event, self.now);
    }

    fn join(&mut self, worker: WorkerId) {
        self.join_with(worker, None);
    }

    fn join_with(&mut self, worker: WorkerId, orphan: Option<Orphan>) {
        let (name, region) = (format!("w{worker}"), "main".to_owned());
        let registration = Registration { address: name.clone(), name, region, orphan };
        self.observe(Event::Joined(worker, registration));
    }

    fn tell(&mut self, news: News) {
        self.observe(Event::Heard(0, Report::Running(self.epoch, news)));
    }

    fn hear(&mut self, channel: usize, report: TaskReport) {
        self.tell(News::Task(TaskId { head: 0, channel }, report));
    }

    fn fail(&mut self, is_fatal: bool) {
        self.tell(News::Failed { is_fatal, message: "why".to_owned() });
    }

    /// Every worker that was asked to prepare answers so.
    fn finish_preparing(&mut self, outcome: Result<(), &str>) {
        let prepared = self.prepared.take().unwrap();
        for (worker, _) in &prepared.regions["main"].hosts {
            let report = Report::Prepared(prepared.epoch, outcome.map_err(String::from));
            self.observe(Event::Heard(*worker, report));
        }
    }

    /// Sees a switch through that is being prepared, and gives what the handover took.
    fn hand_over(&mut self) -> String {
        self.finish_preparing(Ok(()));
        assert!(self.decide().starts_with("halt"));
        self.save_all(false);
        self.decide()
    }

    /// Every task saves its part, and channel 0 stages output if `with_output`.
    fn save_all(&mut self, with_output: bool) {
        for channel in 0..self.width {
            let mut step = StepState::default();
            if with_output && channel == 0 {
                let blob = Bundle::new(self.epoch, "output").add("row".into());
                step.staged.insert(0, millrace_state::Staged::Output(blob));
            }
            let steps = [("step".to_owned(), step)].into();
            self.hear(channel, TaskReport::Saved(Snapshot { steps, dead_letters: vec![] }));
        }
    }

    fn after(&mut self, seconds: u64) -> String {
        self.now += Duration::from_secs(seconds);
        self.decide()
    }

    /// The effects, in a few words each.
    fn decide(&mut self) -> String {
        let effects = self.control.decide(self.now);
        let words: Vec<_> =
            effects.into_iter().filter_map(|effect| self.describe(effect)).collect();
        words.join(", ")
    }

    fn describe(&mut self, effect: Effect) -> Option<String> {
        let staged = |snapshot: &Snapshot| {
            ["", " staged"][snapshot.steps.get("step").map_or(0, |step| step.staged.len())]
        };
        let hosts =
            |new: &Assignment| Vec::from_iter(new.regions["main"].hosts.iter().map(|h| h.0));
        Some(match effect {
            Effect::Store(manifest) => match self.stored.insert(manifest) {
                stored if stored.completed => "store completed".to_owned(),
                stored => format!("store {}{}", stored.checkpoint, staged(&stored.snapshot)),
            },
            Effect::Disown(manifest) => {
                self.stored = Some(manifest);
                return None;
            }
            Effect::Savepoint(name, manifest) => {
                let words =
                    format!("save {}{} as {name}", manifest.checkpoint, staged(&manifest.snapshot));
                self.savepoint = Some(Ok(manifest));
                words
            }
            Effect::Restore(manifest) => {
                self.observe(Event::Restored(Ok(Box::new(manifest))));
                "restore".to_owned()
            }
            Effect::Tell(_, Command::Prepare(new)) => {
                format!("prepare {:?}", hosts(self.prepared.insert(new)))
            }
            Effect::Tell(_, Command::Assign(new)) => {
                (self.epoch, self.width) = (new.epoch, hosts(&new).len());
                let new = self.assigned.insert(new);
                format!("assign {:?} from {}{}", hosts(new), new.checkpoint, staged(&new.snapshot))
            }
            Effect::Tell(workers, Command::Adopt(epoch)) => {
                (self.epoch, self.width) = (epoch, workers.len());
                format!("adopt {workers:?}")
            }
            Effect::Tell(_, Command::Barrier(barrier)) => {
                format!(
                    "{} {}",
                    if barrier.keep_reading { "barrier" } else { "halt" },
                    barrier.checkpoint
                )
            }
            Effect::Tell(workers, Command::Dismiss) => format!("dismiss {workers:?}"),
            Effect::Tell(_, command) => format!("{command:?}").to_lowercase(),
            Effect::Exit => "exit".to_owned(),
            Effect::Begin(..) | Effect::Collect(_) | Effect::ForgetDeadLetters => return None,
        })
    }
}
