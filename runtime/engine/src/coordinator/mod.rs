//! The job's control plane: it assigns channels, takes checkpoints and serves the store.

mod adoption;
mod backoff;
mod compatibility;
mod control;
mod deal;
mod driver;
mod idleness;
mod intakes;
mod pacing;
mod remarks;
mod roster;
mod run;
mod savepoints;
mod services;
mod shutdown;
mod switch;
#[cfg(test)]
mod tests;
mod versions;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::{Stream, StreamExt};
use millrace_dataflow::Planner;
use millrace_state::{StoreError, Tenure};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{oneshot, watch};

use self::control::Event;
use self::driver::Driver;
use self::services::StoreServices;
pub use self::shutdown::Workers;
use crate::protocol::{Command, Registration, Report, Services, WorkerId};
use crate::{JobReport, Order};

/// How long a shutdown waits for a store that does not answer.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(20);

/// Unbounded queues carry these, and commands: the protocol bounds how many there can be.
enum Input {
    /// The sender is dropped once the report reflects the order.
    Submit(Order, oneshot::Sender<()>),
    Join(WorkerId, Registration, UnboundedSender<Command>),
    Event(Event),
}

/// A handle on a running coordinator.
#[derive(Clone)]
pub struct Coordinator {
    inputs: UnboundedSender<Input>,
    reports: watch::Receiver<JobReport>,
    services: Arc<StoreServices>,
    joined: Arc<AtomicU64>,
}

impl Coordinator {
    /// Resumes the job of `tenure`. The future does the work, until `shutdown` or a fatal error.
    pub async fn start(
        tenure: Tenure,
        planner: Planner,
        shutdown: impl Future<Output = Workers>,
    ) -> Result<(Self, impl Future<Output = Result<JobReport, StoreError>>), StoreError> {
        let (inputs, received) = mpsc::unbounded_channel();
        let (publish, reports) = watch::channel(JobReport::default());
        let services = Arc::new(StoreServices::new(tenure, inputs.clone()));
        let driver = Driver::resume(planner, services.clone(), received, publish).await?;
        let coordinator = Self { inputs, reports, services, joined: Arc::default() };
        let handle = coordinator.clone();
        let give_up = async move {
            handle.send(Input::Event(Event::ShutdownAsked(shutdown.await)));
            tokio::time::sleep(SHUTDOWN_PATIENCE).await;
            tracing::warn!("stopping without a last checkpoint");
            handle.report()
        };
        let work = async {
            tokio::select! {
                biased;
                report = give_up => Ok(report),
                outcome = driver.run() => outcome,
            }
        };
        Ok((coordinator, work))
    }

    /// Hands in an order, and returns once the report reflects it.
    pub async fn submit(&self, order: Order) {
        let (waiting, reflected) = oneshot::channel();
        self.send(Input::Submit(order, waiting));
        let _ = reflected.await;
    }

    pub fn report(&self) -> JobReport {
        self.reports.borrow().clone()
    }

    pub fn reports(&self) -> watch::Receiver<JobReport> {
        self.reports.clone()
    }

    pub fn services(&self) -> Arc<dyn Services> {
        self.services.clone()
    }

    /// Takes a worker on for as long as its `reports` last, and gives its commands.
    pub fn join(
        &self,
        registration: Registration,
        reports: impl Stream<Item = Report> + Send + 'static,
    ) -> UnboundedReceiver<Command> {
        let worker = self.joined.fetch_add(1, Ordering::Relaxed);
        let (commands, received) = mpsc::unbounded_channel();
        self.send(Input::Join(worker, registration, commands));
        let inputs = self.inputs.clone();
        let events = reports.map(move |report| Event::Heard(worker, report));
        let events = events.chain(futures::stream::iter([Event::Left(worker)]));
        tokio::spawn(events.for_each(move |event| {
            let _ = inputs.send(Input::Event(event));
            async {}
        }));
        received
    }

    /// What is sent to a coordinator that has stopped no longer matters.
    fn send(&self, input: Input) {
        let _ = self.inputs.send(input);
    }
}
