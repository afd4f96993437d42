//! When one assignment ends and the next begins.
//!
//! ```text
//! old:  ── runs ───────────────────── barrier ─ commit ─┤
//! new:       plan, connect, copy state ─┘                ├─ copy the rest ─ runs ──
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_dataflow::Epoch;
use millrace_state::{Manifest, Snapshot};

use super::{Control, Effect};
use crate::coordinator::adoption::{Prospect, invites_adoption, prospect, renumbered};
use crate::coordinator::compatibility::{carry_over, check, check_staged, due_resets};
use crate::coordinator::roster::{hosts, is_full_width};
use crate::coordinator::run::{Ending, Run, Wish};
use crate::coordinator::shutdown::Workers;
use crate::coordinator::switch::Switch;
use crate::coordinator::versions::Job;
use crate::protocol::{Assignment, Command, Placement, WorkerId};
use crate::stages;

/// How long a new coordinator waits for all workers before it starts with some.
const START_PATIENCE: Duration = Duration::from_secs(2);

/// How long it waits for an order before it starts a stored version, which may be a deleted job's.
const ORDER_PATIENCE: Duration = Duration::from_secs(10);

/// How long a running job waits for all workers before it switches to a placement with fewer.
const SWITCH_PATIENCE: Duration = Duration::from_secs(15);

/// How long an assignment has for its last checkpoint. Without one, the checkpoint before stands.
const ENDING_PATIENCE: Duration = Duration::from_secs(12);

/// The same for one that seems stuck, perhaps on the very setting that an edit mends.
const STUCK_PATIENCE: Duration = Duration::from_secs(1);

impl Control {
    pub(super) fn assign(&mut self, now: Instant) {
        if self.run.is_some() {
            self.plan_switch(now);
            self.advance_run(now);
        }
        if self.run.is_none() && self.may_start(now) {
            self.start_or_adopt(now);
            self.advance_run(now);
        }
        if self.epoch.assignment > 0 || !self.may_start(now) {
            self.stop_orphans_but(&BTreeSet::new());
        }
    }

    fn stop_orphans_but(&mut self, hosts: &BTreeSet<WorkerId>) {
        let unwanted = &self.roster.take_orphans() - hosts;
        if !unwanted.is_empty() {
            self.effects.push(Effect::Tell(unwanted, Command::Stop));
        }
    }

    pub(super) fn hear_prepared(
        &mut self,
        worker: WorkerId,
        epoch: Epoch,
        outcome: Result<(), String>,
        now: Instant,
    ) {
        let Some(switch) = self.switch.as_mut().filter(|it| it.epoch == epoch) else { return };
        let is_set_back = |why: String| self.versions.set_back(&switch.job, &why, false, now);
        if !outcome.err().is_some_and(is_set_back) {
            switch.unprepared.iter_mut().for_each(|workers| _ = workers.remove(&worker));
        }
    }

    pub(super) fn may_start(&self, now: Instant) -> bool {
        let is_handing_over = self.switch.is_some();
        self.versions.newest().is_some()
            && (self.manifest.is_some() || self.restore.is_some())
            && !self.is_completed()
            && self.is_wanted()
            && self.shutdown.as_ref().is_none_or(|it| is_handing_over && it.lingers(false, now))
            && self.trouble.as_ref().is_none_or(|trouble| trouble.is_over(now))
    }

    /// The version and placement to change to now, if there is one.
    fn target(&mut self, now: Instant) -> Option<(Job, Placement)> {
        let is_news = |(job, placement): &(Job, Placement)| {
            self.run.as_ref().is_none_or(|run| {
                run.placement != *placement || !run.job.is_like(job) || run.remarks.is_repartitioned
            })
        };
        let Some((job, placement)) = self.placeable(now).filter(is_news) else {
            self.waiting_since = None;
            return None;
        };
        let is_new_here = self.run.is_none() && self.epoch.assignment == 0;
        let has_orphans = self.roster.orphans().next().is_some();
        let patience = match &self.run {
            None if is_new_here && self.suspend.is_none() && !has_orphans => ORDER_PATIENCE,
            None if is_new_here && self.prospect() == Prospect::Incomplete => START_PATIENCE,
            _ if is_full_width(&placement) => Duration::ZERO,
            None if is_new_here => START_PATIENCE,
            Some(run) if !self.is_losing_a_host() && !run.remarks.is_repartitioned => {
                SWITCH_PATIENCE
            }
            _ => Duration::ZERO,
        };
        (now >= *self.waiting_since.get_or_insert(now) + patience).then_some((job, placement))
    }

    /// Keeps the switch in line with the target, and has its workers prepare.
    fn plan_switch(&mut self, now: Instant) {
        let target = self.target(now).filter(|_| self.is_wanted());
        let is_on_course =
            |it: &Switch| target.as_ref().is_some_and(|(job, at)| it.leads_to(job, at));
        if let Some(stale) = self.switch.take_if(|switch| !is_on_course(switch)) {
            self.effects.push(Effect::Tell(hosts(&stale.placement), Command::Withdraw));
        }
        let (Some((job, placement)), Some(run), Some(manifest)) =
            (target, &self.run, &self.manifest)
        else {
            return;
        };
        let switch = self.switch.get_or_insert_with(|| {
            self.epoch.assignment += 1;
            let (epoch, is_edit) = (self.epoch, !run.job.is_like(&job));
            Switch {
                epoch,
                job,
                placement,
                is_edit,
                unprepared: None,
                since: now,
                has_lookups_loaded: false,
            }
        });
        // An assignment's first checkpoint stores all state anew, so an earlier copy would be wasted.
        if switch.unprepared.is_none() && (run.is_proven || switch.is_edit) {
            let Switch { epoch, job, placement, .. } = &*switch;
            let snapshot = carry_over(&job.plan, manifest);
            let assignment = assignment(*epoch, job, placement, manifest, snapshot);
            self.effects.push(Effect::Tell(hosts(placement), Command::Prepare(assignment)));
            switch.unprepared = Some(hosts(placement));
        }
    }

    fn wish(&self, run: &Run, now: Instant) -> Wish {
        let is_settled = run.is_proven && self.switch.is_none() && !self.is_losing_a_host();
        match self.shutdown.as_ref().filter(|shutdown| !shutdown.lingers(is_settled, now)) {
            _ if !self.is_wanted() => Wish::HandOver,
            Some(shutdown) if shutdown.workers == Workers::StopToo => Wish::HandOver,
            Some(_) if self.placeable(now).is_some() => Wish::Part,
            Some(_) => Wish::HandOver,
            None if self.switch.as_ref().is_some_and(|it| it.is_ready(now)) => Wish::HandOver,
            None if self.must_pause() => Wish::Pause,
            None => Wish::Read,
        }
    }

    /// The version that is due, or the one before it while one of its regions has no worker.
    fn placeable(&self, now: Instant) -> Option<(Job, Placement)> {
        let due = self.versions.due(now)?;
        let fallback = self.versions.proven().filter(|_| self.versions.has_fallback(due));
        let place =
            |job: &Job| Some((job.clone(), self.roster.place(&job.plan, &self.last_placement)?));
        place(due).or_else(|| place(fallback?))
    }

    /// A stored job that a namesake cannot continue has been deleted, and must not run in its place.
    fn is_wanted(&self) -> bool {
        let refused = self.refusal.as_ref().zip(self.versions.newest());
        self.suspend != Some(true)
            && refused.is_none_or(|((it, _), job)| it.instance == job.definition.instance)
    }

    fn advance_run(&mut self, now: Instant) {
        let Some(wish) = self.run.as_ref().map(|run| self.wish(run, now)) else { return };
        let (Some(run), Some(manifest)) = (&mut self.run, &mut self.manifest) else { return };
        let before = manifest.checkpoint;
        let ending = run.advance(manifest, wish, now, &mut self.effects);
        if manifest.checkpoint > before {
            self.versions.prove(&run.job);
        }
        if run.is_proven {
            self.trouble = None;
        }
        let is_move = self.switch.as_ref().is_some_and(|switch| !switch.is_edit);
        let seems_stuck = run.remarks.hindrance().is_some() || !(run.is_proven || is_move);
        let patience = if seems_stuck { STUCK_PATIENCE } else { ENDING_PATIENCE };
        let is_to_end = matches!(wish, Wish::HandOver | Wish::Part);
        self.ending_since = is_to_end.then(|| self.ending_since.unwrap_or(now));
        let is_overdue = self.ending_since.is_some_and(|since| now >= since + patience);
        if let Some(switch) = &mut self.switch {
            switch.has_lookups_loaded = ending.is_some() && run.has_lookups_loaded();
        }
        match ending {
            Some(Ending::Parted) => (self.run, self.switch) = (None, None),
            None if !is_overdue => {}
            _ => self.stop(),
        }
    }

    fn prospect(&self) -> Prospect {
        let stored = self.manifest.as_ref().zip(self.versions.proven());
        stored.map_or(Prospect::Hopeless, |(manifest, job)| {
            prospect(&self.roster, manifest, &job.plan)
        })
    }

    fn start_or_adopt(&mut self, now: Instant) {
        if self.epoch.assignment == 0 {
            if let Prospect::Adoptable(placement) = self.prospect() {
                return self.adopt(placement, now);
            }
            // Channels that stay with their workers find their state there.
            let any = self.roster.orphans().next();
            let earlier = any.and_then(|(_, orphan)| renumbered(&self.roster, &orphan.regions));
            self.last_placement = earlier.unwrap_or_default();
        }
        let is_newest_due = self.versions.setback().is_none_or(|setback| setback.is_over(now));
        if let Some(mut restore) = self.restore.clone().filter(|_| is_newest_due) {
            // Dead letters are kept, and are filed by checkpoint, so no number may come twice.
            restore.checkpoint =
                restore.checkpoint.max(self.manifest.as_ref().map_or(0, |it| it.checkpoint));
            self.effects.push(Effect::Restore(restore));
        } else if let Some((job, placement)) = self.target(now) {
            self.start(job, placement, now);
        }
    }

    fn adopt(&mut self, placement: Placement, now: Instant) {
        let (Some(job), Some(manifest)) = (self.versions.proven(), &self.manifest) else { return };
        self.epoch.assignment += 1;
        let mut run = Run::new(self.epoch, job.clone(), placement, manifest.snapshot.clone(), now);
        if self.roster.orphans().all(|(_, orphan)| orphan.has_lookups_loaded) {
            run.keep_lookups_loaded();
        }
        self.begin(run, Command::Adopt(self.epoch));
    }

    fn start(&mut self, job: Job, placement: Placement, now: Instant) {
        let Some(manifest) = &self.manifest else { return };
        // The job has gone on since the definition was taken.
        if let Err(reason) = check(&job.plan, manifest) {
            return self.hold_back(reason);
        }
        if let Err(reason) = check_staged(&job.plan, manifest) {
            if !self.versions.set_back(&job, &reason, false, now) {
                self.hold_back(reason);
            }
            return;
        }
        let prepared = self.switch.take().filter(|switch| switch.leads_to(&job, &placement));
        self.epoch.assignment += u32::from(prepared.is_none());
        let snapshot = carry_over(&job.plan, manifest);
        let assignment = assignment(self.epoch, &job, &placement, manifest, snapshot.clone());
        let reset =
            due_resets(&job.plan, manifest).map(|step| format!("the step `{step}` was reset"));
        for notice in Vec::from_iter(reset) {
            self.notify(notice);
        }
        let mut run = Run::new(self.epoch, job, placement, snapshot, now);
        if prepared.is_some_and(|switch| switch.has_lookups_loaded) {
            run.keep_lookups_loaded();
        }
        self.disown();
        self.begin(run, Command::Assign(assignment));
    }

    /// Earlier tasks may run on unheard. New ones will discard the files that those are writing, so
    /// from then on no coordinator may adopt them.
    fn disown(&mut self) {
        if let Some(manifest) = self.manifest.as_mut().filter(|it| invites_adoption(it)) {
            manifest.is_adoptable = false;
            self.effects.push(Effect::Disown(manifest.clone()));
        }
    }

    fn begin(&mut self, run: Run, command: Command) {
        let Some(Manifest { identity, .. }) = &self.manifest else { return };
        self.effects.push(Effect::Begin(run.epoch, identity.clone(), run.job.plan.clone()));
        self.stop_orphans_but(&hosts(&run.placement));
        self.effects.push(run.tell_all(command));
        self.last_placement.clone_from(&run.placement);
        (self.run, self.waiting_since, self.ending_since) = (Some(run), None, None);
    }
}

fn assignment(
    epoch: Epoch,
    job: &Job,
    placement: &Placement,
    manifest: &Manifest,
    snapshot: Snapshot,
) -> Arc<Assignment> {
    Arc::new(Assignment {
        epoch,
        identity: manifest.identity.clone(),
        spec: job.definition.spec.clone(),
        outline: stages::outline(&job.plan),
        regions: placement.clone(),
        checkpoint: manifest.checkpoint,
        snapshot,
    })
}
