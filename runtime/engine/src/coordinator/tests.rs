//! The coordinator's decisions, driven with values and a clock of the test's own.

use std::time::Instant;

use millrace_dataflow::{Committer, Feed, Flow, Input, Port, Routing, Sink, Writer};
use millrace_dataflow::{Context, Epoch, Guarantee, Node, OnError, Partition, Plan, Reader};
use millrace_dataflow::{Reading, Region, Source, Timing, Work};
use millrace_state::{Bundle, Snapshot, StepState};

use super::control::{Control, Effect};
use super::*;
use crate::Activity;
use crate::protocol::{TaskId, TaskReport};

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
}

impl Rig {
    /// A job whose one step both reads and writes, and that has taken its first checkpoint, on workers 0 and up.
    fn running(width: usize) -> Self {
        let mut rig = Self {
            control: Control::new(1, None),
            now: Instant::now(),
            epoch: Epoch::default(),
            width,
        };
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
            region: "main".to_owned(),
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
        let regions = [("main".to_owned(), Region { width, is_low_latency: false })].into();
        let checkpoints = millrace_dataflow::Checkpoints {
            interval: Duration::from_secs(60),
            ..Default::default()
        };
        let plan = Plan { nodes, regions, checkpoints };
        let text = String::new;
        let definition = Definition { job: text(), instance: text(), generation, spec: text() };
        self.observe(Event::Submitted {
            definition,
            plan: Ok(Arc::new(plan)),
            incarnation: text(),
        });
    }

    fn observe(&mut self, event: Event) {
        self.control.observe(event, self.now);
    }

    fn join(&mut self, worker: WorkerId) {
        let (name, region) = (format!("w{worker}"), "main".to_owned());
        self.observe(Event::Joined(worker, Registration { address: name.clone(), name, region }));
    }

    fn hear(&mut self, channel: usize, report: TaskReport) {
        self.observe(Event::Heard(
            0,
            Report::Task(self.epoch, TaskId { head: 0, channel }, report),
        ));
    }

    /// Every task saves its part, and channel 0 stages output if `with_output`.
    fn save_all(&mut self, with_output: bool) {
        for channel in 0..self.width {
            let mut step = StepState::default();
            if with_output && channel == 0 {
                step.staged.insert(0, Bundle::new(self.epoch, "output").add("row".into()));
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
        let staged = |snapshot: &Snapshot| ["", " staged"][snapshot.steps["step"].staged.len()];
        Some(match effect {
            Effect::Store(m) if m.completed => "store completed".to_owned(),
            Effect::Store(m) => format!("store {}{}", m.checkpoint, staged(&m.snapshot)),
            Effect::Tell(_, Command::Assign(new)) => {
                let hosts: Vec<_> = new.regions["main"].hosts.iter().map(|(id, _)| id).collect();
                (self.epoch, self.width) = (new.epoch, hosts.len());
                format!("assign {hosts:?} from {}{}", new.checkpoint, staged(&new.snapshot))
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
            Effect::Begin(..) | Effect::ForgetDeadLetters => return None,
        })
    }
}

#[test]
fn output_is_released_only_behind_its_manifest_and_before_the_next_barrier() {
    let mut rig = Rig::running(2);
    assert_eq!(rig.after(60), "barrier 2");
    rig.save_all(true);
    assert_eq!(rig.decide(), "store 2 staged, release(2)");
    assert_eq!(rig.after(600), "");
    rig.hear(0, TaskReport::Released(None));
    assert_eq!(rig.decide(), "store 2, barrier 3");
}

#[test]
fn an_idle_checkpoint_is_not_stored() {
    let mut rig = Rig::running(1);
    rig.after(60);
    rig.save_all(false);
    assert_eq!(rig.decide(), "release(2)");
}

#[test]
fn output_that_a_lost_worker_staged_goes_to_its_successor() {
    let mut rig = Rig::running(2);
    rig.after(60);
    rig.save_all(true);
    rig.decide();
    rig.observe(Event::Left(0));
    assert_eq!(rig.decide(), "stop");
    assert_eq!(rig.after(1), "store 2 staged, assign [1, 1] from 2 staged, barrier 3");
}

#[test]
fn a_report_from_an_earlier_assignment_counts_for_nothing() {
    let mut rig = Rig::running(1);
    let old = rig.epoch;
    rig.observe(Event::Left(0));
    rig.join(1);
    rig.after(1);
    rig.epoch = old;
    rig.save_all(true);
    rig.observe(Event::Heard(
        0,
        Report::Failed { epoch: old, is_fatal: true, message: String::new() },
    ));
    assert_eq!(rig.decide(), "");
}

#[test]
fn a_rescale_waits_for_the_new_worker_and_then_cuts_at_a_barrier() {
    let mut rig = Rig::running(2);
    rig.submit(2, 3, "a");
    assert_eq!(rig.after(1), "");
    rig.join(7);
    assert_eq!(rig.decide(), "halt 2");
    rig.save_all(false);
    assert_eq!(
        rig.decide(),
        "release(2), store 2, stop, store 2, assign [0, 1, 7] from 2, barrier 3"
    );
    assert_eq!(rig.control.report().generation, None);
    rig.save_all(false);
    rig.decide();
    assert_eq!((rig.control.report().generation, rig.control.report().full_width), (Some(2), true));
}

#[test]
fn a_draining_worker_works_on_until_it_has_handed_over() {
    let mut rig = Rig::running(1);
    rig.observe(Event::Heard(0, Report::Draining));
    assert_eq!(rig.after(5), "");
    rig.join(1);
    assert_eq!(rig.decide(), "halt 2");
    rig.save_all(false);
    assert!(rig.decide().ends_with("assign [1] from 2, barrier 3, dismiss {0}"));
}

#[test]
fn a_refused_edit_leaves_the_job_running() {
    let mut rig = Rig::running(1);
    rig.submit(2, 1, "b");
    assert_eq!(rig.after(30), "");
    let report = rig.control.report();
    assert!(report.refusal.unwrap().contains("`step`"));
    assert_eq!((report.activity, report.generation), (Activity::Running, Some(1)));
}

#[test]
fn a_job_is_complete_only_once_its_last_output_is_out() {
    let mut rig = Rig::running(2);
    rig.hear(0, TaskReport::Exhausted);
    assert_eq!(rig.decide(), "");
    rig.hear(1, TaskReport::Exhausted);
    assert_eq!(rig.decide(), "halt 2");
    rig.save_all(true);
    rig.decide();
    assert_eq!(rig.control.report().activity, Activity::Running);
    rig.hear(0, TaskReport::Released(None));
    assert_eq!(rig.decide(), "store completed, stop");
    assert_eq!(rig.after(600), "");
}

#[test]
fn a_fatal_fault_stops_the_job_until_it_is_edited() {
    let mut rig = Rig::running(1);
    let failed = Report::Failed { epoch: rig.epoch, is_fatal: true, message: "why".to_owned() };
    rig.observe(Event::Heard(0, failed));
    assert_eq!(rig.after(600), "stop");
    assert_eq!(rig.control.report().activity, Activity::Failed("why".to_owned()));
    rig.submit(2, 1, "a");
    assert_eq!(rig.decide(), "store 1, assign [0] from 1, barrier 2");
}

#[test]
fn a_shutdown_takes_a_last_checkpoint() {
    let mut rig = Rig::running(1);
    rig.observe(Event::ShutdownAsked);
    assert_eq!(rig.decide(), "halt 2");
    rig.save_all(false);
    assert_eq!(rig.decide(), "release(2), store 2, stop, exit");
}
