//! A whole job in one process: the same coordinator and workers, joined by queues.

use std::fs::{File, TryLockError};
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use futures::FutureExt;
use futures::future::join_all;
use millrace_dataflow::Planner;
use millrace_state::{Location, Store};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::coordinator::{Coordinator, Workers};
use crate::net::Token;
use crate::protocol::Registration;
use crate::worker::{Duties, Uplink, Worker};
use crate::{Activity, Definition, JobReport, Order};

/// A job to run in this process.
pub struct LocalRun {
    /// The job's name.
    pub job: String,
    /// What `planner` takes.
    pub spec: String,
    /// Plans the job.
    pub planner: Planner,
    /// Where its checkpoints are, whatever the spec says.
    pub state: Location,
    /// Whether to start from nothing even if an earlier run was interrupted.
    pub fresh: bool,
}

/// Runs a job until it completes, fails or is refused, or until `interrupt` and a last checkpoint.
pub async fn run_locally(
    run: LocalRun,
    interrupt: impl Future<Output = ()>,
) -> anyhow::Result<JobReport> {
    let LocalRun { job, spec, planner, state, fresh } = run;
    let plan = planner(&spec).map_err(|reason| anyhow!(reason))?;
    let store = Store::open(&state)?;
    let _lock = match &state {
        Location::Directory(directory) => Some(lock(directory)?),
        Location::Bucket(_) => None,
    };
    let tenure = store.claim("").await?;
    if fresh {
        tenure.clear().await?;
    }
    let (coordinator, coordinating) =
        Coordinator::start(tenure, planner.clone(), interrupt.map(|()| Workers::StopToo)).await?;
    // With one address between them, the workers never dial each other.
    let worker = Worker::new(planner, String::new(), Token::new(""));

    let supervise = async {
        let instance = uuid::Uuid::new_v4().to_string();
        let definition = Some(Definition { job, instance, generation: 1, spec });
        coordinator.submit(Order { definition, ..Order::default() }).await;
        if coordinator.report().refusal.is_none() {
            let channels =
                plan.regions.iter().flat_map(|(name, r)| std::iter::repeat_n(name, r.width));
            let workers = join_all(channels.map(|region| serve(&worker, region, &coordinator)));
            let mut reports = coordinator.reports();
            let is_over =
                |r: &JobReport| matches!(r.activity, Activity::Completed | Activity::Failed(_));
            tokio::select! {
                _ = reports.wait_for(is_over) => {}
                _ = workers => {}
            }
        }
        coordinator.report()
    };
    let last = tokio::select! {
        biased;
        last = coordinating => last,
        last = supervise => Ok(last),
    };
    worker.wind_down().await;
    Ok(last?)
}

async fn serve(worker: &Worker, region: &str, coordinator: &Coordinator) {
    let (reports, received) = mpsc::unbounded_channel();
    let (name, address) = (region.to_owned(), worker.address.clone());
    let registration = Registration { region: name.clone(), name, address, orphan: None };
    let commands = coordinator.join(registration, UnboundedReceiverStream::new(received));
    let uplink = Uplink { reports, services: coordinator.services() };
    Duties::new(worker.clone()).serve(UnboundedReceiverStream::new(commands), uplink).await;
}

/// Fencing would keep a second run safe, but by ending the first, which nobody starting it wants.
fn lock(state: &Path) -> anyhow::Result<File> {
    let path = state.join("lock");
    let file = File::options()
        .append(true)
        .create(true)
        .open(&path)
        .with_context(|| format!("cannot write {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("another run is using {}; stop it, or choose another `--state`", state.display())
        }
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
