//! Obeys one coordinator after another.

use std::sync::Arc;

use futures::{Stream, StreamExt};

use super::execution::{Execution, Surroundings};
use super::liaison::Liaison;
use super::preparation::Preparation;
use super::shelf::Shelf;
use super::{Uplink, Worker};
use crate::protocol::{Assignment, Command, News, Orphan, Report, WorkerId};

/// What one worker runs and keeps. Dropping it stops its tasks.
pub struct Duties {
    worker: Worker,
    execution: Option<Execution>,
    preparation: Option<Preparation>,
    shelf: Arc<Shelf>,
}

/// Why a session has ended.
#[derive(Debug, PartialEq)]
pub enum Parting {
    Dismissed,
    /// The coordinator has gone. The tasks go on as far as they can without it.
    Orphaned,
}

impl Duties {
    pub fn new(worker: Worker) -> Self {
        Self { worker, execution: None, preparation: None, shelf: Arc::default() }
    }

    /// The tasks that the next coordinator may adopt.
    pub fn orphan(&self) -> Option<Orphan> {
        self.execution.as_ref().map(Execution::as_orphan)
    }

    /// Obeys one coordinator, until it dismisses the worker or goes away.
    pub async fn serve(
        &mut self,
        commands: impl Stream<Item = Command>,
        uplink: Uplink,
    ) -> Parting {
        let mut commands = std::pin::pin!(commands);
        let Some(Command::Welcome(id)) = commands.next().await else { return Parting::Orphaned };
        while let Some(command) = commands.next().await {
            if command == Command::Dismiss {
                return Parting::Dismissed;
            }
            self.obey(id, command, &uplink);
        }
        self.preparation = None;
        self.execution.iter().for_each(|execution| execution.liaison.detach());
        Parting::Orphaned
    }

    fn obey(&mut self, id: WorkerId, command: Command, uplink: &Uplink) {
        match (command, &self.execution) {
            (Command::Prepare(assignment), _) => {
                let (worker, shelf) = (self.worker.clone(), self.shelf.clone());
                self.preparation =
                    Some(Preparation::start(worker, id, assignment, shelf, uplink.clone()));
            }
            (Command::Withdraw, _) => self.preparation = None,
            (Command::Assign(assignment), _) => self.start(id, assignment, uplink),
            (Command::Adopt(epoch), Some(execution)) => {
                execution.liaison.attach(epoch, uplink.clone());
            }
            (Command::Stop, _) => {
                self.execution = None;
                self.shelf.clear_unless_used();
            }
            (Command::Barrier(barrier), Some(execution)) => {
                execution.signal(|signals| signals.barrier = Some(barrier));
            }
            (Command::Release(checkpoint), Some(execution)) => {
                execution.signal(|signals| signals.durable = checkpoint);
                execution.fetched.clear();
                self.shelf.keep_from(checkpoint);
            }
            (Command::Pace(pace), Some(execution)) => {
                execution.signal(|signals| signals.pace = pace);
            }
            (Command::Welcome(_) | Command::Dismiss, _) | (_, None) => {}
        }
    }

    fn start(&mut self, id: WorkerId, assignment: Arc<Assignment>, uplink: &Uplink) {
        self.execution = None;
        let epoch = assignment.epoch;
        self.worker.switchboard.begin(epoch);
        let (plan, fetched) = self.preparation.take().and_then(|it| it.finish(epoch)).unzip();
        match plan.map_or_else(|| self.worker.plan(&assignment), Ok) {
            Ok(plan) => {
                let surroundings = Surroundings {
                    worker: self.worker.clone(),
                    liaison: Arc::new(Liaison::new(epoch, uplink.clone())),
                    shelf: self.shelf.clone(),
                    fetched: fetched.unwrap_or_default(),
                };
                self.execution = Some(Execution::start(id, assignment, plan, surroundings));
            }
            Err(message) => {
                let _ = uplink
                    .reports
                    .send(Report::Running(epoch, News::Failed { is_fatal: false, message }));
            }
        }
    }
}
