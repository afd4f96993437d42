//! Whether a definition is taken, and which state it then starts from.

use std::sync::Arc;

use millrace_dataflow::{Identity, Plan};
use millrace_state::{Definition, Manifest};

use super::{Control, Effect};
use crate::coordinator::backoff::Failure;
use crate::coordinator::compatibility::{check, check_staged};
use crate::coordinator::versions::Job;

const STORE_IS_EMPTY: &str = "the job has taken checkpoints, but its store holds none: the claim \
    or bucket was emptied, replaced or changed in the spec; bring it back, set \
    `checkpoint.restoreFrom` anew, or delete the job and apply it again to start from nothing";

/// A definition, with all that it takes I/O to know about it.
pub struct Candidate {
    pub definition: Definition,
    pub plan: Result<Arc<Plan>, String>,
    /// The savepoint that its `restoreFrom` names, if it has one.
    pub savepoint: Option<Result<Manifest, String>>,
    /// The incarnation to take if it starts from nothing or from that savepoint.
    pub incarnation: String,
    /// Whether its instance is known to have taken a checkpoint.
    pub has_run: bool,
    /// The last value of `restoreFrom` that is known to have been applied, without the manifest.
    pub restored_from: Option<String>,
}

impl Control {
    pub(super) fn admit(&mut self, candidate: Candidate) {
        let definition = candidate.definition.clone();
        self.refusal = self.take(candidate).err().map(|reason| (definition, reason));
    }

    /// Makes the candidate the version to run, or says why it cannot be.
    fn take(&mut self, candidate: Candidate) -> Result<(), String> {
        let Candidate { definition, plan, savepoint, incarnation, has_run, restored_from } =
            candidate;
        let job = Job { definition, plan: plan? };
        let Definition { job: name, instance, .. } = &job.definition;
        let continues = |old: &&Manifest| !old.completed || old.definition.instance == *instance;
        let continued = self.manifest.as_ref().filter(continues);
        if let Some(other) = continued.map(|old| &old.identity.job).filter(|&other| other != name) {
            return Err(format!("the checkpoints here belong to the unfinished job `{other}`"));
        }
        let identity = Identity { job: name.clone(), incarnation };
        let mut restore = None;
        let applied = match &self.manifest {
            Some(_) => continued.and_then(|manifest| manifest.restored_from.clone()),
            // A loss must not bring back a savepoint that the job has long moved on from.
            None => restored_from,
        };
        match (savepoint.filter(|_| job.plan.checkpoints.restore_from != applied), continued) {
            (Some(savepoint), _) => restore = Some(self.restored(&job, savepoint?, identity)?),
            (None, Some(manifest)) if manifest.completed => {}
            (None, Some(manifest)) => {
                check(&job.plan, manifest)?;
                if !self.versions.has_fallback(&job) {
                    check_staged(&job.plan, manifest)?;
                }
                if manifest.checkpoint > 0 && manifest.definition == job.definition {
                    self.versions.prove(&job);
                }
            }
            (None, None) if self.loss.is_some() => {}
            (None, None) if has_run => self.loss = Some(STORE_IS_EMPTY.to_owned()),
            (None, None) => self.start_from_nothing(&job, identity),
        }
        if let Some(run) = self.run.as_mut().filter(|run| run.job.is_like(&job)) {
            run.job = job.clone();
        }
        if self.versions.take(job) {
            (self.restore, self.trouble) = (restore, None);
        }
        Ok(())
    }

    fn start_from_nothing(&mut self, job: &Job, identity: Identity) {
        let mut manifest = Manifest::blank(identity, job.definition.clone());
        manifest.resets.clone_from(&job.plan.checkpoints.resets);
        self.effects.extend([Effect::ForgetDeadLetters, Effect::Store(manifest.clone())]);
        self.manifest = Some(manifest);
        self.versions.forget_proven();
    }

    /// The manifest with which `job` goes on from a savepoint.
    fn restored(&self, job: &Job, saved: Manifest, identity: Identity) -> Result<Manifest, String> {
        let mut resets = saved.resets;
        // A label that the job has applied since is no wish to discard what is being restored.
        let applied = self.manifest.iter().flat_map(|own| own.resets.clone());
        resets.extend(
            applied.filter(|(step, label)| job.plan.checkpoints.resets.get(step) == Some(label)),
        );
        let manifest = Manifest {
            checkpoint: saved.checkpoint,
            restored_from: job.plan.checkpoints.restore_from.clone(),
            resets,
            snapshot: saved.snapshot.released(),
            ..Manifest::blank(identity, job.definition.clone())
        };
        check(&job.plan, &manifest).map_err(|why| format!("in the savepoint, {why}"))?;
        Ok(manifest)
    }

    pub(super) fn finish_restore(&mut self, outcome: Result<Box<Manifest>, String>) {
        match outcome {
            Ok(manifest) => {
                let savepoint = manifest.restored_from.clone().unwrap_or_default();
                self.notify(format!("restored from the savepoint `{savepoint}`"));
                (self.manifest, self.restore, self.loss) = (Some(*manifest), None, None);
                self.switch.iter_mut().for_each(|switch| switch.has_lookups_loaded = false);
                self.versions.forget_proven();
            }
            Err(message) => self.hold_back(message),
        }
    }

    /// Keeps the newest version from running until it is edited.
    pub(super) fn hold_back(&mut self, message: String) {
        if !self.versions.give_up(&message) {
            self.trouble = Some(Failure::lasting(message));
        }
    }
}
