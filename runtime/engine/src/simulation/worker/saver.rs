//! A task's part in a recovery and in a checkpoint, after `worker/task/{recovery,saver}.rs`.

use millrace_dataflow::{Digest, Result};
use millrace_state::{Bundle, Replay, Snapshot, Span, Staged, StagedDeadLetters};

use super::execution::Shared;
use super::sink::{Release, SinkWriter};
use crate::protocol::{Request, TaskId, TaskReport};
use crate::simulation::job::ORDERS;

pub struct Saver<'a> {
    shared: &'a Shared,
    task: TaskId,
    sink: Option<SinkWriter<'a>>,
    dead_letters: Vec<String>,
    has_told_of_end: bool,
}

/// What a task holds at a barrier.
#[derive(Default)]
pub struct Cut {
    pub checkpoint: u64,
    pub snapshot: Snapshot,
    /// The new blobs of that snapshot.
    pub state: Option<Bundle>,
    pub output: Vec<String>,
    /// Present if these records would give that output again.
    pub spans: Option<Vec<Span>>,
    pub is_exhausted: bool,
}

impl<'a> Saver<'a> {
    /// Fences the earlier writers of `sink` that fall to the task, and finishes their work.
    pub async fn recover(shared: &'a Shared, task: TaskId, sink: Option<&str>) -> Result<Self> {
        let dead_letters = Vec::new();
        let mut saver = Self { shared, task, sink: None, dead_letters, has_told_of_end: false };
        let Some(step) = sink else { return Ok(saver) };
        let (channel, mut fenced) = (shared.channel(task), Vec::new());
        for writer in (0..shared.saved(step).writers).filter(|&writer| channel.is_dealt(writer)) {
            fenced.push(SinkWriter::take_over(shared, step, channel, writer).await?);
        }
        for mut sink in fenced {
            sink.recover().await?.iter().for_each(|line| saver.reject(step, line));
            if sink.writer == task.channel {
                saver.sink = Some(sink);
            }
        }
        Ok(saver)
    }

    pub fn reject(&mut self, step: &str, line: &str) {
        let letter = [&self.shared.assignment.identity.incarnation, step, line];
        self.dead_letters.push(serde_json::to_string(&letter).unwrap() + "\n");
    }

    pub fn bundle(&self, checkpoint: u64, kind: &str) -> Bundle {
        let TaskId { head, channel } = self.task;
        Bundle::new(self.shared.epoch(), &format!("{checkpoint}-{head}-{channel}-{kind}"))
    }

    pub async fn checkpoint(&mut self, cut: Cut) -> Result<()> {
        let (shared, checkpoint) = (self.shared, cut.checkpoint);
        if cut.is_exhausted && !std::mem::replace(&mut self.has_told_of_end, true) {
            shared.report(self.task, TaskReport::Exhausted);
        }
        let (Some(release), Some(sink)) = (self.save(cut).await?, &mut self.sink) else {
            return Ok(());
        };
        shared.signal(|signals| (signals.durable >= checkpoint).then_some(())).await?;
        let (refused, step) = (sink.release(checkpoint, &release).await?, sink.step().to_owned());
        refused.iter().for_each(|line| self.reject(&step, line));
        let mut bundle = self.bundle(checkpoint, "refused");
        let refused = self.stage_dead_letters(&mut bundle);
        self.write(bundle).await?;
        shared.report(self.task, TaskReport::Released(refused));
        Ok(())
    }

    async fn save(&mut self, cut: Cut) -> Result<Option<Release>> {
        let Cut { checkpoint, mut snapshot, state, output, spans, .. } = cut;
        let (mut bundle, mut release) = (self.bundle(checkpoint, "output"), None);
        if let Some(sink) = self.sink.as_ref().filter(|_| !output.is_empty()) {
            let bytes = sink.stage(output)?;
            let staged;
            (staged, release) = match spans {
                Some(spans) => {
                    let (source, digest) = (ORDERS.to_owned(), Digest::default());
                    let replay = Replay { source, spans: spans.clone(), digest };
                    (Staged::Replay(replay), Some(Release::Unstored(spans, Some(bytes))))
                }
                None => (Staged::Output(bundle.add(bytes.clone())), Some(Release::Stored(bytes))),
            };
            let step = snapshot.steps.entry(sink.step().to_owned()).or_default();
            step.staged.insert(self.task.channel, staged);
        }
        snapshot.dead_letters.extend(self.stage_dead_letters(&mut bundle));
        for bundle in state.into_iter().chain([bundle]) {
            self.write(bundle).await?;
        }
        self.shared.report(self.task, TaskReport::Saved(snapshot));
        Ok(release)
    }

    fn stage_dead_letters(&mut self, bundle: &mut Bundle) -> Option<StagedDeadLetters> {
        let letters = std::mem::take(&mut self.dead_letters);
        let rows = letters.len() as u64;
        (rows > 0).then(|| StagedDeadLetters { blob: bundle.add(letters.concat().into()), rows })
    }

    async fn write(&self, bundle: Bundle) -> Result<()> {
        if bundle.is_empty() {
            Ok(())
        } else {
            self.shared.call(Request::Write(bundle)).await.map(drop)
        }
    }
}
