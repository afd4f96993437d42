//! What the coordinator says of its job.

use std::collections::BTreeMap;

use millrace_state::Blob;

use super::{Control, MAX_DEAD_LETTER_BYTES};
use crate::coordinator::roster::is_full_width;
use crate::coordinator::run::Run;
use crate::{Activity, JobReport};

const MAX_NOTICES: usize = 8;

impl Control {
    pub fn report(&self) -> JobReport {
        let (activity, manifest) = (self.activity(), self.manifest.as_ref());
        let proven = self.run.as_ref().filter(|run| run.is_proven);
        let staying = self.roster.staying().into_iter();
        let steps = manifest.iter().flat_map(|manifest| &manifest.snapshot.steps);
        let passing = self.run.iter().flat_map(Run::notices).chain(self.savepoint_delay(&activity));
        JobReport {
            generation: self.generation(&activity),
            activity,
            full_width: proven.is_some_and(|run| is_full_width(&run.placement))
                && !self.is_losing_a_host(),
            refusal: self.refusal.as_ref().map(|(_, reason)| reason.clone()),
            setback: self.versions.setback().map(|setback| setback.message.clone()),
            checkpoint: manifest.map_or(0, |manifest| manifest.checkpoint),
            state_bytes: self.state_bytes(),
            restored_from: manifest.and_then(|manifest| manifest.restored_from.clone()),
            workers: staying.map(|(region, workers)| (region.to_owned(), workers.len())).collect(),
            counts: steps.map(|(name, step)| (name.clone(), step.counts)).collect(),
            dead_letters: self.dead_letters.rows,
            notices: passing.chain(self.notices.clone()).collect(),
            ..JobReport::default()
        }
    }

    /// Adds to the notices, of which the newest few are kept.
    pub(super) fn notify(&mut self, notice: String) {
        self.notices.retain(|earlier| *earlier != notice);
        self.notices.push(notice);
        self.notices.drain(..self.notices.len().saturating_sub(MAX_NOTICES));
    }

    /// In a job that runs, the wait is too short to mention.
    fn savepoint_delay(&self, activity: &Activity) -> Option<String> {
        let (name, _) = self.savepoint.as_ref().filter(|_| *activity != Activity::Running)?;
        let sink = self.unreleased_sink()?;
        Some(format!("the savepoint `{name}` waits until the sink `{sink}` has written its output"))
    }

    fn activity(&self) -> Activity {
        let run = self.run.as_ref();
        if self.is_completed() {
            Activity::Completed
        } else if self.suspend == Some(true) && run.is_none() {
            Activity::Suspended
        } else if let Some(hindrance) = run.and_then(|run| run.remarks.hindrance()) {
            Activity::Recovering(hindrance)
        } else if let Some(trouble) = &self.trouble {
            let activity =
                if trouble.retry_at().is_some() { Activity::Recovering } else { Activity::Failed };
            activity(trouble.message.clone())
        } else if let Some(loss) = self.loss.as_ref().filter(|_| self.restore.is_none()) {
            Activity::Failed(loss.clone())
        } else if self.must_pause() {
            Activity::Paused(format!(
                "dead letters have reached {} MiB; save and clear them with `millrace rejected --clear`",
                MAX_DEAD_LETTER_BYTES >> 20
            ))
        } else if run.is_some_and(|run| run.is_proven) {
            Activity::Running
        } else {
            Activity::Starting
        }
    }

    /// An edit of a ConfigMap keeps the generation, which then counts only once that edit runs.
    fn generation(&self, activity: &Activity) -> Option<i64> {
        let newest = &self.versions.newest()?.definition;
        let running = match activity {
            Activity::Completed | Activity::Suspended => newest,
            _ => &self.run.as_ref().filter(|run| run.is_proven)?.job.definition,
        };
        let submitted = self.refusal.as_ref().map_or(newest, |(refused, _)| refused);
        let is_earlier =
            running.instance == submitted.instance && running.generation < submitted.generation;
        (running == submitted || is_earlier).then_some(running.generation)
    }

    fn state_bytes(&self) -> BTreeMap<String, u64> {
        let mut regions = BTreeMap::new();
        let (Some(job), Some(manifest)) = (self.versions.newest(), &self.manifest) else {
            return regions;
        };
        for node in job.plan.nodes.iter().filter(|node| node.signature.is_some()) {
            let channels =
                manifest.snapshot.steps.get(&node.step).into_iter().flat_map(|it| &it.segments);
            let bytes: u64 = channels.flat_map(|channel| &channel.blobs).map(Blob::size).sum();
            *regions.entry(node.region.clone()).or_default() += bytes;
        }
        regions
    }
}
