//! Commits a reader's progress to a consumer group, for lag monitors. Nothing reads it back.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use millrace_dataflow::{Context, Remark, Result};

use super::TopicPartition;
use super::client::Client;
use super::cluster::Cluster;
use super::native::Reprieve;

/// The least time between commits, however often the job takes checkpoints.
const COMMIT_EVERY: Duration = Duration::from_secs(1);
/// How long commits fail before the user is told. An election is over sooner.
const TELL_AFTER: Duration = Duration::from_secs(15);

/// Commits from a thread, which sends the last offsets and ends once this is dropped.
pub(super) struct Group(Sender<Vec<i64>>);

impl Group {
    /// It does not connect until there is something to commit.
    pub fn start(
        cluster: Cluster,
        name: String,
        places: Vec<TopicPartition>,
        context: Context,
    ) -> Result<Self> {
        let (sender, offers) = mpsc::channel();
        let reprieve = Reprieve::new();
        let mut member =
            Member { cluster, name, places, context, client: None, failing_since: None };
        thread::Builder::new().name("kafka-group".to_owned()).spawn(move || {
            member.run(&offers);
            drop(reprieve);
        })?;
        Ok(Self(sender))
    }

    /// Takes the next offset of each partition.
    pub fn offer(&self, offsets: Vec<i64>) {
        let _ = self.0.send(offsets);
    }
}

struct Member {
    cluster: Cluster,
    name: String,
    places: Vec<TopicPartition>,
    context: Context,
    client: Option<Client>,
    failing_since: Option<Instant>,
}

impl Member {
    fn run(&mut self, offers: &Receiver<Vec<i64>>) {
        let Ok(mut newest) = offers.recv() else { return };
        let (mut committed, mut is_last, mut has_told) = (Vec::new(), false, false);
        loop {
            if newest != committed {
                match self.commit(&newest) {
                    Ok(()) => (committed, self.failing_since) = (newest.clone(), None),
                    Err(fault) if !has_told && self.has_failed_for_good() => {
                        has_told = true;
                        let notice = format!("lag monitors may not see its progress: {fault}");
                        self.context.remark(Remark::Notice(notice));
                    }
                    Err(fault) => tracing::debug!("{fault}"),
                }
            }
            if is_last {
                return;
            }
            is_last = !follow(offers, &mut newest);
        }
    }

    fn commit(&mut self, offsets: &[i64]) -> Result<()> {
        let client = match &mut self.client {
            Some(client) => client,
            // The timeout bounds the wait for the group's coordinator.
            none => none.insert(Client::with(
                &self.cluster,
                &[("group.id", &self.name), ("session.timeout.ms", "2000")],
            )?),
        };
        client.commit(&self.name, &self.places, offsets)
    }

    fn has_failed_for_good(&mut self) -> bool {
        let is_refused = self.client.as_ref().is_some_and(|it| it.listener().is_locked_out());
        is_refused || self.failing_since.get_or_insert_with(Instant::now).elapsed() >= TELL_AFTER
    }
}

/// Keeps the newest offer until the next commit is due. It is false if no more will come.
fn follow(offers: &Receiver<Vec<i64>>, newest: &mut Vec<i64>) -> bool {
    let due = Instant::now() + COMMIT_EVERY;
    loop {
        match offers.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(offsets) => *newest = offsets,
            Err(reason) => return reason == RecvTimeoutError::Timeout,
        }
    }
}
