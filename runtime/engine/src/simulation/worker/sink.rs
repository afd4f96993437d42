//! The real outbox and committer, for one writer of a sink.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use bytes::Bytes;
use millrace_connectors::{LogCommitter, MessageShape, OpenGate, Outbox, Topic};
use millrace_dataflow::{Channel, Committer, Context, Result, Writer};
use millrace_formats::{Encoding, Format};
use millrace_state::{Span, Staged};
use tokio::time::sleep;

use super::execution::Shared;
use super::rerun::{Answer, Question, Transcript};
use super::sources;
use crate::protocol::{News, Request};
use crate::simulation::outside::Producer;
use crate::simulation::world::Sight;

static SHAPE: LazyLock<MessageShape> = LazyLock::new(|| {
    let encoding = Encoding::rows(Format::Text, rows(Vec::new()).schema()).unwrap();
    MessageShape::new(encoding, 1, Topic::Fixed("topic".to_owned()))
});

/// One writer's output of one checkpoint.
pub enum Release {
    Stored(Bytes),
    /// The bytes are at hand only in the assignment that staged them.
    Unstored(Vec<Span>, Option<Bytes>),
}

pub struct SinkWriter<'a> {
    pub writer: usize,
    committer: LogCommitter<Transcript>,
    line: Line<'a>,
}

/// Gets the committer's questions answered.
struct Line<'a> {
    shared: &'a Shared,
    context: Context,
    transcript: Transcript,
    producer: Producer,
    /// The checkpoint of an earlier assignment that is being released.
    inherited: Option<u64>,
}

impl<'a> SinkWriter<'a> {
    pub async fn take_over(
        shared: &'a Shared,
        step: &str,
        channel: Channel,
        writer: usize,
    ) -> Result<Self> {
        let (assignment, transcript) = (&shared.assignment, Transcript::default());
        let context = Context {
            identity: assignment.identity.clone(),
            step: step.to_owned(),
            channel,
            epoch: assignment.epoch,
            has_positions: false,
            host: Arc::new(transcript.clone()),
        };
        let (kafka, caller) = (shared.cluster.kafka.clone(), shared.caller.clone());
        let producer = Producer::new(kafka, caller, &context, writer);
        let log = transcript.clone();
        let mut line = Line { shared, context, transcript, producer, inherited: None };
        let committer = line.drive(|context| LogCommitter::take_over(log.clone(), context)).await?;
        line.producer.require_rightful();
        Ok(Self { writer, committer, line })
    }

    pub fn step(&self) -> &str {
        &self.line.context.step
    }

    pub fn stage(&self, lines: Vec<String>) -> Result<Bytes> {
        stage(&self.line.context, lines)
    }

    /// Finishes the release that an earlier assignment may have left.
    pub async fn recover(&mut self) -> Result<Vec<String>> {
        let shared = self.line.shared;
        let release = match shared.saved(self.step()).staged.get(&self.writer) {
            Some(Staged::Output(blob)) => Release::Stored(shared.read(blob).await?),
            Some(Staged::Replay(replay)) => Release::Unstored(replay.spans.clone(), None),
            None => return Ok(Vec::new()),
        };
        self.release(shared.assignment.checkpoint, &release).await
    }

    /// Gives the lines that Kafka has refused.
    pub async fn release(&mut self, checkpoint: u64, release: &Release) -> Result<Vec<String>> {
        let (shared, committer) = (self.line.shared, &mut self.committer);
        self.line.inherited = (checkpoint == shared.assignment.checkpoint).then_some(checkpoint);
        let work = |context: &Context| {
            let outcome = match release {
                Release::Stored(bytes) => committer.release(checkpoint, bytes.clone()),
                Release::Unstored(spans, held) => {
                    let remake = || {
                        shared.caller.world.sight(Sight::RemadeOutput);
                        stage(context, sources::copies_of(shared, spans))
                    };
                    committer.release_unstored(checkpoint, held.clone(), &remake)
                }
            };
            let refused = committer.take_refused().into_iter().map(|rejection| rejection.record);
            outcome.map(|()| refused.collect())
        };
        self.line.drive(work).await
    }
}

impl Line<'_> {
    async fn drive<T>(&mut self, mut work: impl FnMut(&Context) -> Result<T>) -> Result<T> {
        loop {
            let question = match self.transcript.run(|| work(&self.context)) {
                Ok(outcome) => return outcome,
                Err(question) => question,
            };
            let answer = self.answer(question.clone()).await;
            self.transcript.answer(question, answer);
        }
    }

    async fn answer(&mut self, question: Question) -> Result<Answer> {
        let (shared, mut answer) = (self.shared, Answer::default());
        match question {
            Question::TakeOver => self.producer.take_over().await?,
            Question::LastMarker => {
                answer.marker = self.producer.last_marker().await?;
                if answer.marker.iter().any(|marker| Some(marker.checkpoint) == self.inherited) {
                    shared.caller.world.sight(Sight::CrashBetweenCommitAndManifest);
                }
            }
            Question::Commit(transaction) => {
                answer.refusal = self.producer.commit(transaction).await?;
            }
            Question::ConfirmEpoch => drop(shared.call(Request::Confirm).await?),
            Question::Pause(duration) => shared.wait(sleep(duration)).await?,
            Question::Remark(remark) => {
                let Context { step, channel, .. } = &self.context;
                shared.tell(News::Remark((step.clone(), channel.index), remark));
            }
        }
        Ok(answer)
    }
}

fn stage(context: &Context, lines: Vec<String>) -> Result<Bytes> {
    let mut outbox = Outbox::new(context, SHAPE.clone(), OpenGate);
    outbox.write(&rows(lines).into(), &mut Vec::new())?;
    outbox.stage()?.expect("there are lines")()
}

fn rows(lines: Vec<String>) -> RecordBatch {
    let column: ArrayRef = Arc::new(StringArray::from(lines));
    RecordBatch::try_from_iter([("line", column)]).unwrap()
}
