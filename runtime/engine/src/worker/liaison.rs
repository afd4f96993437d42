//! The way from an assignment's tasks to whichever coordinator has them now.

use std::mem::{Discriminant, discriminant};
use std::time::Duration;

use millrace_dataflow::{Epoch, Fault, Remark, Result};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Uplink;
use crate::protocol::{News, Reply, Report, Request, TaskId, TaskReport};

/// A call fails a moment before the session ends, if both do because the coordinator has gone.
const PARTING_GRACE: Duration = Duration::from_millis(300);

pub struct Liaison {
    epoch: Mutex<Epoch>,
    /// Absent from one coordinator's going until the next has adopted the tasks.
    uplink: watch::Sender<Option<Uplink>>,
    /// The last word on each subject, which the next coordinator has to hear again.
    standing: Mutex<Vec<News>>,
}

#[derive(PartialEq)]
enum Subject {
    Task(TaskId, Discriminant<TaskReport>),
    Hindrance((String, usize)),
    Partitions,
    Failure,
}

impl Subject {
    fn of(news: &News) -> Option<Self> {
        Some(match news {
            News::Task(_, TaskReport::Saved(_) | TaskReport::Released(_) | TaskReport::Full)
            | News::Remark(_, Remark::Notice(_)) => return None,
            News::Task(task, report) => Self::Task(*task, discriminant(report)),
            News::Remark(from, Remark::Hindered(_) | Remark::Unhindered) => {
                Self::Hindrance(from.clone())
            }
            News::Remark(_, Remark::Repartitioned) => Self::Partitions,
            News::Failed { .. } => Self::Failure,
        })
    }
}

impl Liaison {
    pub fn new(epoch: Epoch, uplink: Uplink) -> Self {
        Self {
            epoch: epoch.into(),
            uplink: watch::Sender::new(Some(uplink)),
            standing: Mutex::default(),
        }
    }

    /// That of the assignment, or of its last adoption.
    pub fn epoch(&self) -> Epoch {
        *self.epoch.lock()
    }

    pub fn detach(&self) {
        self.uplink.send_replace(None);
    }

    pub fn attach(&self, epoch: Epoch, uplink: Uplink) {
        let standing = self.standing.lock();
        for news in standing.iter() {
            let _ = uplink.reports.send(Report::Running(epoch, news.clone()));
        }
        *self.epoch.lock() = epoch;
        self.uplink.send_replace(Some(uplink));
    }

    pub fn tell(&self, news: News) {
        let mut standing = self.standing.lock();
        if let subject @ Some(_) = Subject::of(&news) {
            standing.retain(|earlier| Subject::of(earlier) != subject);
            standing.push(news.clone());
        }
        if let Some(uplink) = &*self.uplink.borrow() {
            let _ = uplink.reports.send(Report::Running(self.epoch(), news));
        }
    }

    /// Asks the coordinator, or if that goes away the next. Every request can be repeated.
    pub async fn call(&self, request: Request) -> Result<Reply> {
        let mut uplinks = self.uplink.subscribe();
        loop {
            let uplink = uplinks.borrow_and_update().clone();
            let attempt = async {
                let Some(Uplink { services, .. }) = uplink else {
                    return std::future::pending().await;
                };
                let reply = services.call(self.epoch(), request.clone()).await;
                if let Err(Fault::Transient(_)) = reply {
                    tokio::time::sleep(PARTING_GRACE).await;
                }
                reply
            };
            tokio::select! {
                biased;
                _ = uplinks.changed() => {}
                reply = attempt => return reply,
            }
        }
    }
}
