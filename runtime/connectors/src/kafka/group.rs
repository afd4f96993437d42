//! Commits a reader's progress to a consumer group, for lag monitors. Nothing reads it back.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use millrace_dataflow::{Context, Fault, Remark, Result};

use super::TopicPartition;
use super::client::Client;
use super::cluster::Cluster;

/// The least time between commits, however often the job takes checkpoints.
const COMMIT_EVERY: Duration = Duration::from_secs(1);
/// How long commits fail before the user is told. An election is over sooner.
const TELL_AFTER: Duration = Duration::from_secs(15);

/// Commits from a thread. Dropping it waits until that has sent the last offsets.
pub(super) struct Group(Option<(Sender<Vec<i64>>, JoinHandle<()>)>);

impl Group {
    /// It does not connect until there is something to commit.
    pub fn start(
        cluster: Cluster,
        name: String,
        places: Vec<TopicPartition>,
        context: Context,
    ) -> Result<Self> {
        let (sender, offers) = mpsc::channel();
        let (client, failing_since, has_told) = (None, None, false);
        let mut committer =
            Committer { cluster, name, places, context, client, failing_since, has_told };
        let thread = thread::Builder::new().name("kafka-group".to_owned());
        Ok(Self(Some((sender, thread.spawn(move || committer.run(&offers))?))))
    }

    /// Takes the next offset of each partition.
    pub fn offer(&self, offsets: Vec<i64>) {
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(offsets);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

struct Committer {
    cluster: Cluster,
    name: String,
    places: Vec<TopicPartition>,
    context: Context,
    client: Option<Client>,
    failing_since: Option<Instant>,
    /// Whether the user knows that commits are failing.
    has_told: bool,
}

impl Committer {
    fn run(&mut self, offers: &Receiver<Vec<i64>>) {
        let Ok(mut newest) = offers.recv() else { return };
        let (mut committed, mut is_last) = (Vec::new(), false);
        loop {
            if newest != committed {
                match self.commit(&newest) {
                    Ok(()) => {
                        committed.clone_from(&newest);
                        self.note_success();
                    }
                    Err(fault) => self.note_failure(&fault),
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
        client.commit(&self.name, &self.places, offsets)?;
        client.listener().forget_complaint();
        Ok(())
    }

    fn note_success(&mut self) {
        self.failing_since = None;
        if std::mem::take(&mut self.has_told) {
            self.context.remark(Remark::Notice("lag monitors see its progress again".to_owned()));
        }
    }

    fn note_failure(&mut self, fault: &Fault) {
        let is_refused = self.client.as_ref().is_some_and(|it| it.listener().is_locked_out());
        let lasted = self.failing_since.get_or_insert_with(Instant::now).elapsed();
        if !self.has_told && (is_refused || lasted >= TELL_AFTER) {
            self.has_told = true;
            let notice = format!("lag monitors do not see its progress: {fault}");
            self.context.remark(Remark::Notice(notice));
        }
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
