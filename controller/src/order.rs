//! What the coordinator is told. That comes before any change to the pods, so that an edit that
//! it refuses leaves them as they are.

use kube::ResourceExt;
use millrace_crds::labels;
use millrace_engine::{JobReport, Order, Token};

use crate::job::{Job, owns};
use crate::observe::Observed;
use crate::{children, rollout};

pub fn order(job: &Job, observed: &Observed) -> Order {
    let suspend = job.stored.suspend();
    Order {
        definition: job.definition().filter(|_| !suspend && !awaits_pods(job, observed)),
        suspend,
        has_run: job.memory.has_run(),
        restored_from: job.stored.status().restored_from,
        savepoint: savepoint(job).map(String::from),
    }
}

/// Whether the spec needs an image or folders that some pod lacks. No pod may be given a version
/// that it cannot run, so a missing Secret holds up the edit, and not the job.
pub fn awaits_pods(job: &Job, observed: &Observed) -> bool {
    // Until the job has run, what is remembered as good has not been tried.
    let is_untried = !job.memory.has_run() && !observed.ours(job).all(rollout::is_uniform);
    is_untried || !job.memory.good.pods.can_run(&job.shape.pods)
}

/// The savepoint that has been asked for, until it has been taken or has failed.
pub fn savepoint(job: &Job) -> Option<&str> {
    let name = job.stored.annotations().get(labels::SAVEPOINT)?;
    let is_settled = job.stored.status().last_savepoint.is_some_and(|last| last.name == *name);
    (!is_settled && (job.memory.has_run() || job.stored.suspend())).then_some(name)
}

/// Gives the order, which is also how the coordinator is polled, if one is there to hear it.
pub async fn submit(job: &Job, observed: &Observed) -> Option<Result<JobReport, String>> {
    // The token goes to no Service but the job's own.
    observed.service.as_ref().filter(|service| owns(&job.stored, *service))?;
    let coordinator = observed.coordinator(job).filter(|it| rollout::has_ready_pod(it))?;
    if !children::uses(coordinator, job.storage()) {
        return None;
    }
    let secret = observed.token.as_ref().filter(|secret| owns(&job.stored, *secret))?;
    let token = Token::new(children::token_in(secret)?);
    let order = order(job, observed);
    let answer = async {
        millrace_engine::Client::new(&job.coordinator_address(), &token)?.submit(&order).await
    };
    Some(answer.await.map(|report| about(&order, report)).map_err(|error| format!("{error:#}")))
}

/// Without a definition in the order, what the report says of one is not about the spec.
pub fn about(order: &Order, report: JobReport) -> JobReport {
    match order.definition {
        Some(_) => report,
        None => JobReport { generation: None, refusal: None, setback: None, ..report },
    }
}
