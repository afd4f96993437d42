//! The life of one assignment: a loop of checkpoints, of which the last ends it.
//!
//! ```text
//! Flowing ─ barrier ─▶ Saving ─ all saved, manifest stored ─▶ Releasing ─ all released ─▶ Flowing
//! ```
//!
//! Only one checkpoint is ever under way. So a manifest holds the staged output of just its own
//! checkpoint, and a sink that cannot keep up slows the sources instead of filling the store.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use millrace_dataflow::{Checkpoints, Epoch, NodeId, Routing};
use millrace_state::{Manifest, Snapshot, StagedDeadLetters};

use super::compatibility::blank_steps;
use super::control::Effect;
use super::pacing::Pacing;
use super::remarks::Remarks;
use super::roster::hosts;
use super::versions::Job;
use crate::protocol::{Barrier, Command, Placement, TaskId, TaskReport};
use crate::stages;

pub struct Run {
    pub epoch: Epoch,
    pub job: Job,
    pub placement: Placement,
    /// Whether a checkpoint has been all the way round, which shows that every task works.
    pub is_proven: bool,
    /// The number of each source's partitions, once its channels have agreed on them.
    pub partitions: BTreeMap<NodeId, usize>,
    pub remarks: Remarks,
    /// The state that it started from, until its first checkpoint. Only that changes the manifest,
    /// so an edit that does not work has discarded nothing.
    carried: Option<Snapshot>,
    phase: Phase,
    next_checkpoint: Instant,
    task_count: usize,
    unexhausted: BTreeSet<TaskId>,
    is_hurried: bool,
    /// What sinks refused of the checkpoint that is being released.
    refused: Vec<StagedDeadLetters>,
    is_reading: bool,
    /// Set from the barrier that ends the assignment on.
    ending: Option<Ending>,
    pacing: Pacing,
    /// The sources that the last barrier told to wait for a lookup.
    waiting: BTreeSet<NodeId>,
}

enum Phase {
    Flowing,
    Saving(BTreeMap<TaskId, Snapshot>),
    Releasing(BTreeSet<TaskId>),
}

/// Why an assignment ended at a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Completed,
    HandedOver,
    /// Its tasks run on, for the next coordinator to adopt.
    Parted,
}

/// What the coordinator wants of the assignment.
#[derive(Clone, Copy, PartialEq)]
pub enum Wish {
    Read,
    Pause,
    HandOver,
    Part,
}

impl Run {
    pub fn new(
        epoch: Epoch,
        job: Job,
        placement: Placement,
        carried: Snapshot,
        now: Instant,
    ) -> Self {
        Self {
            epoch,
            placement,
            is_proven: false,
            partitions: BTreeMap::new(),
            remarks: Remarks::default(),
            carried: Some(carried),
            phase: Phase::Flowing,
            // At once, to pin down starting points such as Kafka's `latest`.
            next_checkpoint: now,
            task_count: stages::tasks(&job.plan).count(),
            unexhausted: stages::tasks(&job.plan).collect(),
            is_hurried: false,
            refused: Vec::new(),
            is_reading: true,
            ending: None,
            pacing: Pacing::new(&job.plan),
            waiting: BTreeSet::new(),
            job,
        }
    }

    pub fn hear(&mut self, task: TaskId, report: TaskReport, effects: &mut Vec<Effect>) {
        match (report, &mut self.phase) {
            (TaskReport::Saved(snapshot), Phase::Saving(saved)) => {
                drop(saved.insert(task, snapshot));
            }
            (TaskReport::Released(refused), Phase::Releasing(waiting)) => {
                waiting.remove(&task);
                self.refused.extend(refused);
            }
            (TaskReport::Saved(_) | TaskReport::Released(_), _) => {}
            (TaskReport::Full, _) => self.hurry(),
            (report, _) => {
                if report == TaskReport::Exhausted {
                    self.unexhausted.remove(&task);
                }
                let pace = self.pacing.hear(task, report);
                effects.extend(pace.map(|pace| self.tell_all(Command::Pace(pace))));
            }
        }
    }

    /// Takes every step that is possible now, and says if the assignment has ended.
    pub fn advance(
        &mut self,
        manifest: &mut Manifest,
        wish: Wish,
        now: Instant,
        effects: &mut Vec<Effect>,
    ) -> Option<Ending> {
        if let Phase::Saving(saved) = &mut self.phase
            && saved.len() == self.task_count
        {
            let saved = std::mem::take(saved);
            self.commit(saved, manifest, effects);
        }
        if matches!(&self.phase, Phase::Releasing(waiting) if waiting.is_empty()) {
            self.finish_checkpoint(manifest, effects);
            if self.ending.is_some() {
                return self.ending;
            }
        }
        if matches!(self.phase, Phase::Flowing) {
            self.start_checkpoint_if_due(manifest, wish, now, effects);
        }
        None
    }

    /// Whether its last barrier let every source read that a lookup could have held back.
    pub fn has_lookups_loaded(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Goes on where an assignment left off just now that had its lookups loaded. Waiting for them
    /// again would last until the first checkpoint, which stores all state.
    pub fn keep_lookups_loaded(&mut self) {
        let Some(carried) = &self.carried else { return };
        let nodes = &self.job.plan.nodes;
        self.pacing
            .take_as_loaded(|source| !carried.steps[&nodes[source].step].partitions.is_empty());
    }

    /// Has the next checkpoint start as soon as it can.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// The number of the first checkpoint whose barrier is still to come.
    pub fn coming_checkpoint(&self, manifest: &Manifest) -> u64 {
        manifest.checkpoint + if matches!(self.phase, Phase::Saving(_)) { 2 } else { 1 }
    }

    /// When time alone next gives it something to do.
    pub fn deadline(&self) -> Option<Instant> {
        matches!(self.phase, Phase::Flowing).then_some(self.next_checkpoint)
    }

    pub fn tell_all(&self, command: Command) -> Effect {
        Effect::Tell(hosts(&self.placement), command)
    }

    /// Names the regions in which some channels will never get a row.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let nodes = &self.job.plan.nodes;
        self.partitions.iter().filter_map(|(&source, &partitions)| {
            let source = &nodes[source];
            let in_region = nodes.iter().filter(|node| node.region == source.region);
            let mut inputs = in_region.flat_map(|node| &node.inputs);
            let is_spread = inputs.any(|input| input.routing != Routing::Forward);
            (partitions < source.width && !is_spread).then(|| {
                format!(
                    "the source `{}` keeps only {partitions} of the {} channels of the region `{}` \
                     busy; lower the width, or give the next step a `routing`",
                    source.step, source.width, source.region
                )
            })
        })
    }

    fn start_checkpoint_if_due(
        &mut self,
        manifest: &Manifest,
        wish: Wish,
        now: Instant,
        effects: &mut Vec<Effect>,
    ) {
        // A task reports its end after its last watermark, so this barrier follows every result.
        self.ending = match wish {
            _ if self.unexhausted.is_empty() => Some(Ending::Completed),
            Wish::HandOver => Some(Ending::HandedOver),
            Wish::Part => Some(Ending::Parted),
            Wish::Read | Wish::Pause => None,
        };
        let keep_reading = match self.ending {
            None => wish == Wish::Read,
            Some(Ending::Parted) => self.is_reading,
            Some(Ending::Completed | Ending::HandedOver) => false,
        };
        let waiting = self.pacing.waiting();
        let is_urgent = self.ending.is_some()
            || self.is_hurried
            || keep_reading != self.is_reading
            || waiting != self.waiting;
        if is_urgent || now >= self.next_checkpoint {
            self.phase = Phase::Saving(BTreeMap::new());
            self.next_checkpoint = now + self.job.plan.checkpoints.interval;
            (self.is_hurried, self.is_reading) = (false, keep_reading);
            self.waiting.clone_from(&waiting);
            let (checkpoint, is_last) =
                (manifest.checkpoint + 1, self.ending == Some(Ending::HandedOver));
            let barrier = Barrier { checkpoint, keep_reading, is_last, waiting };
            effects.push(self.tell_all(Command::Barrier(barrier)));
        }
    }

    fn commit(
        &mut self,
        saved: BTreeMap<TaskId, Snapshot>,
        manifest: &mut Manifest,
        effects: &mut Vec<Effect>,
    ) {
        let has_staged = |task: &Snapshot| task.steps.values().any(|step| !step.staged.is_empty());
        let staging =
            saved.iter().filter(|(_, task)| has_staged(task)).map(|(&id, _)| id).collect();
        let before = self.carried.take();
        let is_first = before.is_some();
        let mut snapshot =
            before.as_ref().unwrap_or(&manifest.snapshot).followed_by(saved.into_values());
        if is_first {
            // Every task has started, and so has fenced the writers that fell to it.
            for (step, blank) in
                snapshot.steps.values_mut().zip(blank_steps(&self.job.plan).values())
            {
                step.writers = blank.writers;
            }
            let Checkpoints { restore_from, resets, .. } = self.job.plan.checkpoints.clone();
            (manifest.epoch, manifest.restored_from, manifest.resets) =
                (self.epoch, restore_from, resets);
        }
        let is_idle = !is_first
            && self.ending.is_none()
            && manifest.definition == self.job.definition
            && snapshot.is_idle_since(&manifest.snapshot);
        manifest.definition.clone_from(&self.job.definition);
        manifest.snapshot = snapshot;
        manifest.checkpoint += 1;
        manifest.is_adoptable = matches!(self.ending, None | Some(Ending::Parted));
        if !is_idle {
            effects.push(Effect::Store(manifest.clone()));
        }
        effects.push(self.tell_all(Command::Release(manifest.checkpoint)));
        self.phase = Phase::Releasing(staging);
    }

    /// Notes that the output is out, so that a sink that cannot tell a repeat is not handed one.
    fn finish_checkpoint(&mut self, manifest: &mut Manifest, effects: &mut Vec<Effect>) {
        let released = manifest.snapshot.released();
        if !self.refused.is_empty() {
            // Dead letters are filed by checkpoint, so these get one of their own.
            manifest.checkpoint += 1;
            manifest.snapshot =
                Snapshot { dead_letters: std::mem::take(&mut self.refused), ..released.clone() };
            effects.push(Effect::Store(manifest.clone()));
        }
        manifest.completed = self.ending == Some(Ending::Completed);
        if released != manifest.snapshot || manifest.completed {
            manifest.snapshot = released;
            effects.push(Effect::Store(manifest.clone()));
        }
        (self.phase, self.is_proven) = (Phase::Flowing, true);
    }
}
