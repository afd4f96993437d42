//! What lies between a worker and a coordinator.
//!
//! A session keeps its messages in order, as TCP does, until it breaks. It then loses those that are
//! on their way, and each end learns of it in its own time.

use std::fmt;
use std::sync::Arc;

use anyhow::anyhow;
use async_trait::async_trait;
use futures::future::select;
use millrace_dataflow::{Epoch, Result};
use millrace_state::{Store, StoreError};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::sleep;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::coordinator_pod::CoordinatorPod;
use super::outside::Caller;
use super::process::Process;
use super::world::{Step, World};
use crate::protocol::{Command, News, Registration, Reply, Report, Request, Services, TaskReport};
use crate::worker::Uplink;

/// Joins the coordinator in `pod`, if it leads and can be reached.
pub async fn join(
    worker: &Caller,
    pod: &Arc<CoordinatorPod>,
    registration: Registration,
    shared_store: Option<Store>,
) -> Option<(UnboundedReceiver<Command>, Uplink)> {
    worker.world.travel().await;
    let coordinator = pod.leader().filter(|_| worker.process.is_reachable())?;
    let orphan = registration.orphan.as_ref().map(|orphan| (orphan.epoch, orphan.checkpoint));
    worker.trace(format_args!("joins {}, with the orphans {orphan:?}", pod.process));
    let (world, (reports, sent)) = (&worker.world, mpsc::unbounded_channel());
    let heard = carry(world, &worker.process, &pod.process, sent, describe_report);
    let commands = coordinator.join(registration, UnboundedReceiverStream::new(heard));
    let commands = carry(world, &pod.process, &worker.process, commands, describe_command);
    let services = Arc::new(Calls { worker: worker.clone(), pod: pod.clone(), shared_store });
    Some((commands, Uplink { reports, services }))
}

/// One direction of a session.
fn carry<T: Send + 'static>(
    world: &Arc<World>,
    from: &Arc<Process>,
    to: &Arc<Process>,
    mut sent: UnboundedReceiver<T>,
    describe: fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result,
) -> UnboundedReceiver<T> {
    let (world, from, to) = (world.clone(), from.clone(), to.clone());
    let (arrivals, arrived): (UnboundedSender<T>, _) = mpsc::unbounded_channel();
    let ends = (from.connections().cancelled_owned(), to.connections().cancelled_owned());
    tokio::spawn(async move {
        let deliver = async {
            while let Some(message) = sent.recv().await {
                world.step(Step::Message, if world.one_in(2) { &from } else { &to }).await;
                world.travel().await;
                let description = fmt::from_fn(|f| describe(&message, f));
                world.trace(format_args!("{from} tells {to}: {description}"));
                let _ = arrivals.send(message);
            }
        };
        tokio::select! {
            biased;
            _ = select(Box::pin(ends.0), Box::pin(ends.1)) => sleep(world.a_while() / 2).await,
            () = deliver => {}
        }
        world.trace(format_args!("{to} has lost {from}"));
    });
    arrived
}

struct Calls {
    worker: Caller,
    pod: Arc<CoordinatorPod>,
    /// Present if workers reach the store by themselves.
    shared_store: Option<Store>,
}

impl Calls {
    async fn ask_coordinator(&self, epoch: Epoch, request: Request) -> Result<Reply> {
        let Caller { world, process } = &self.worker;
        let no_answer = || anyhow!("the coordinator does not answer");
        world.travel().await;
        let leader = self.pod.leader().filter(|_| process.is_reachable()).ok_or_else(no_answer)?;
        let reply = self.pod.process.run(leader.services().call(epoch, request)).await;
        world.travel().await;
        reply.filter(|_| !world.has_mishap()).ok_or_else(no_answer)?
    }
}

#[async_trait]
impl Services for Calls {
    async fn call(&self, epoch: Epoch, request: Request) -> Result<Reply> {
        let reply = match (&self.shared_store, request) {
            (Some(store), Request::Write(bundle)) => {
                store.write(bundle).await.map(|()| Reply::Done)
            }
            (Some(store), Request::Read(blob)) => store.read(&blob).await.map(Reply::Bytes),
            (_, other) => return self.ask_coordinator(epoch, other).await,
        };
        reply.map_err(StoreError::into_fault)
    }
}

fn describe_command(command: &Command, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match command {
        Command::Prepare(it) => write!(f, "Prepare {} {}", it.epoch, it.spec),
        Command::Assign(it) => write!(f, "Assign {} from {} {}", it.epoch, it.checkpoint, it.spec),
        other => write!(f, "{other:?}"),
    }
}

fn describe_report(report: &Report, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match report {
        Report::Running(epoch, News::Task(task, report)) => {
            write!(f, "{epoch} task {}[{}] ", task.head, task.channel)?;
            match report {
                TaskReport::Saved(_) => f.write_str("Saved"),
                TaskReport::Released(_) => f.write_str("Released"),
                other => write!(f, "{other:?}"),
            }
        }
        other => write!(f, "{other:?}"),
    }
}
