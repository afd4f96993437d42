//! How far a job has come when nothing that the controller does is held up.

use millrace_crds::Phase;
use millrace_engine::Activity;

use crate::course::{Course, Stage};
use crate::diagnose::diagnose;
use crate::job::Job;
use crate::observe::Observed;
use crate::out_of_memory::Kill;
use crate::reason::{Finding, Reason};
use crate::{order, rollout};

pub fn of(
    job: &Job,
    observed: &Observed,
    course: &Course,
    phase: Phase,
    kill: Option<&Kill>,
) -> Finding {
    match course.stage {
        Stage::Active => {}
        Stage::Completed => {
            return Reason::Completed.because("all input has been read and all output written");
        }
        _ if phase == Phase::Suspended => {
            return Reason::Suspended.because("stopped at a checkpoint; unset suspend to go on");
        }
        Stage::Suspending => return Reason::Suspending.because("waiting for a last checkpoint"),
        Stage::Suspended => return Reason::Suspending.because("pods are being stopped"),
    }
    let reported = reported(job, observed, course);
    let out_of_memory = kill.map(|kill| Reason::OutOfMemory.because(&kill.message));
    match reported.reason {
        Reason::Failed | Reason::Paused => reported,
        Reason::Running => {
            out_of_memory.filter(|_| kill.is_some_and(|kill| kill.is_loop)).unwrap_or(reported)
        }
        _ => {
            let false_start = course.memory.false_start.as_ref().map(|it| it.why.clone());
            false_start.or_else(|| diagnose(job, observed, out_of_memory)).unwrap_or(reported)
        }
    }
}

/// What there is to say without a look at the pods.
fn reported(job: &Job, observed: &Observed, course: &Course) -> Finding {
    let report = match &observed.answer {
        Some(Ok(report)) => report,
        Some(Err(error)) => return Reason::CoordinatorUnreachable.because(error),
        None => return Reason::Starting.because("waiting for the coordinator's pod"),
    };
    match &report.activity {
        Activity::Failed(fault) => Reason::Failed.because(fault),
        Activity::Paused(cause) => Reason::Paused.because(cause),
        _ if let Some(setback) = &report.setback => {
            Reason::EditFailing.because(format!("{setback}; the version before runs on"))
        }
        Activity::Recovering(fault) => Reason::Recovering.because(fault),
        Activity::Starting | Activity::Suspended => {
            Reason::Starting.because("waiting for workers and a first checkpoint")
        }
        _ if order::awaits_pods(job, observed) => {
            Reason::Updating.because("pods are being replaced before the job switches over")
        }
        _ if report.generation != Some(job.generation()) => {
            Reason::Updating.because("switching to the edited spec")
        }
        _ if !report.full_width => {
            Reason::Updating.because("waiting for a worker for each channel")
        }
        // The coordinator cannot tell a worker of an old image or placement from a new one.
        _ if course.memory.good != job.shape
            || job.shape.pods.origin.is_some()
            || !observed.ours(job).all(rollout::is_complete) =>
        {
            Reason::Updating.because("pods are being replaced")
        }
        _ => Reason::Running.because("running at full width"),
    }
}
