//! Chance, time and the trace, which everything else draws on.

use std::collections::BTreeSet;
use std::fmt::Arguments;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::oracle::Violation;
use super::process::Process;
use super::{Outcome, Scenario};

/// A promise that the surroundings break, to show that the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    /// A coordinator never sees a later term than its own.
    StoreDoesNotFence,
    /// Writes are acknowledged before they are synced, and the last are gone at the next claim.
    StoreLosesWrites,
    LogDoesNotFence,
    LogForgetsMarkers,
}

/// A path that only some seeds take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    Adoption,
    Dismissal,
    FencedCoordinator,
    FencedZombieWriter,
    /// A recovery found that output which its manifest has staged is out already.
    CrashBetweenCommitAndManifest,
    RemadeOutput,
    /// It landed after a later coordinator's claim.
    LateManifest,
    Setback,
    Suspension,
    Restore,
}

/// The kinds of step at which a process can be struck.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Read,
    Write,
    Kafka,
    Message,
}

pub struct World {
    scenario: Scenario,
    began: Instant,
    state: Mutex<State>,
}

struct State {
    dice: Rng,
    /// The share of requests and messages that go wrong by themselves. Absent once it is calm.
    mishaps: Option<f32>,
    ambush: Option<Ambush>,
    last_straggler: Instant,
    violation: Option<Violation>,
    sights: BTreeSet<Sight>,
    trace: Vec<String>,
}

struct Ambush {
    step: Step,
    to_let_pass: usize,
    victim: oneshot::Sender<Arc<Process>>,
}

impl World {
    pub fn new(scenario: Scenario) -> Self {
        let (mut dice, began) = (Rng::with_seed(scenario.seed), Instant::now());
        let state = State {
            mishaps: dice.choice([0.0, 0.005, 0.02, 0.05]),
            dice,
            ambush: None,
            last_straggler: began,
            violation: None,
            sights: BTreeSet::new(),
            trace: Vec::new(),
        };
        Self { scenario, began, state: state.into() }
    }

    pub fn suffers(&self, sabotage: Sabotage) -> bool {
        self.scenario.sabotage == Some(sabotage)
    }

    pub fn roll(&self, range: RangeInclusive<usize>) -> usize {
        self.state.lock().dice.usize(range)
    }

    pub fn one_in(&self, times: usize) -> bool {
        self.roll(1..=times) == 1
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> Option<T> {
        self.state.lock().dice.choice(choices).cloned()
    }

    pub fn millis(&self, range: RangeInclusive<usize>) -> Duration {
        Duration::from_millis(self.roll(range) as u64)
    }

    /// Up to eight seconds, and of each order of magnitude about as often.
    pub fn a_while(&self) -> Duration {
        self.millis(1..=1 << self.roll(4..=13))
    }

    pub fn has_mishap(&self) -> bool {
        let mut state = self.state.lock();
        state.mishaps.is_some_and(|share| state.dice.f32() < share)
    }

    /// Takes the time of one way across the network.
    pub async fn travel(&self) {
        if self.has_mishap() {
            sleep(self.a_while() / 4).await;
        } else if self.one_in(2) {
            sleep(self.millis(1..=4)).await;
        }
    }

    pub fn calm_down(&self) {
        self.trace(format_args!("the faults stop"));
        self.state.lock().mishaps = None;
    }

    pub fn is_calm(&self) -> bool {
        self.state.lock().mishaps.is_none()
    }

    /// Does something later, but before the oracle looks.
    pub fn after(&self, delay: Duration, act: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.last_straggler = state.last_straggler.max(Instant::now() + delay);
        tokio::spawn(async move {
            sleep(delay).await;
            act();
        });
    }

    pub fn last_straggler(&self) -> Instant {
        self.state.lock().last_straggler
    }

    /// Lets some steps of a kind pass, and gives the process that is in the middle of the next.
    pub fn ambush(&self, step: Step, to_let_pass: usize) -> oneshot::Receiver<Arc<Process>> {
        let (victim, caught) = oneshot::channel();
        self.state.lock().ambush = Some(Ambush { step, to_let_pass, victim });
        caught
    }

    /// Notes that a process starts a step. If that is the one awaited, it lets the nemesis strike.
    pub async fn step(&self, step: Step, process: &Arc<Process>) {
        let is_due = |ambush: &mut Ambush| {
            let is_due = ambush.step == step && ambush.to_let_pass == 0;
            ambush.to_let_pass = ambush.to_let_pass.saturating_sub((ambush.step == step).into());
            is_due
        };
        let sprung = self.state.lock().ambush.take_if(is_due);
        if sprung.is_some_and(|ambush| ambush.victim.send(process.clone()).is_ok()) {
            sleep(self.millis(1..=2)).await;
        }
    }

    pub fn trace(&self, event: Arguments<'_>) {
        if self.scenario.is_traced {
            let line = format!("{:8.3} {event}", self.began.elapsed().as_secs_f64());
            self.state.lock().trace.push(without_incarnations(&line));
        }
    }

    pub fn sight(&self, sight: Sight) {
        self.state.lock().sights.insert(sight);
    }

    /// Notes a violation that may leave no trace in the output.
    pub fn object(&self, violation: Violation) {
        self.trace(format_args!("{violation:?}"));
        self.state.lock().violation.get_or_insert(violation);
    }

    pub fn conclude(&self, verdict: Result<(), Violation>) -> Outcome {
        let State { violation, sights, trace, .. } = &mut *self.state.lock();
        let verdict = verdict.and(violation.take().map_or(Ok(()), Err));
        Outcome { verdict, sights: std::mem::take(sights), trace: std::mem::take(trace) }
    }
}

/// An incarnation is the one thing that the seed does not decide, and nothing depends on it.
fn without_incarnations(line: &str) -> String {
    let is_random = |word: &&str| {
        word.len() == 12 && !word.starts_with("00000000") && u64::from_str_radix(word, 16).is_ok()
    };
    let words = line.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(is_random).fold(line.to_owned(), |line, word| line.replace(word, "*"))
}
