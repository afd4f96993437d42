//! Lets the committer, which blocks, wait in virtual time without a thread.
//!
//! It has no I/O or clock of its own, so the same answers lead it to the same questions. At the first
//! question without an answer it is given a fatal fault, and so returns. Once the answer is there,
//! it is run again from the start.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use millrace_connectors::{Marker, Message, Refusal, TransactionalLog};
use millrace_dataflow::{Fault, Host, JournalPage, Remark, Result};
use parking_lot::Mutex;

use crate::simulation::outside::Transaction;

#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    TakeOver,
    LastMarker,
    Commit(Transaction),
    ConfirmEpoch,
    Pause(Duration),
    Remark(Remark),
}

#[derive(Clone, Default)]
pub struct Answer {
    pub marker: Option<Marker>,
    pub refusal: Option<Refusal>,
}

/// The committer's log and its host.
#[derive(Clone, Default)]
pub struct Transcript(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    answered: Vec<(Question, Result<Answer>)>,
    /// How many of those this run has asked.
    asked: usize,
    open: Option<Question>,
}

impl Transcript {
    /// Runs `work` as far as the answers go, and gives its outcome or else its next question.
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>, Question> {
        self.0.lock().asked = 0;
        let outcome = work();
        let mut lines = self.0.lock();
        if let Some(question) = lines.open.take() {
            return Err(question);
        }
        lines.answered.clear();
        Ok(outcome)
    }

    pub fn answer(&self, question: Question, answer: Result<Answer>) {
        self.0.lock().answered.push((question, answer));
    }

    fn ask(&self, question: Question) -> Result<Answer> {
        let Lines { answered, asked, open } = &mut *self.0.lock();
        let Some((earlier, answer)) = answered.get(*asked) else {
            open.get_or_insert(question);
            return Err(Fault::fatal(anyhow!("there is no answer yet")));
        };
        assert_eq!(question, *earlier, "the committer has a mind of its own");
        *asked += 1;
        match answer {
            Ok(answer) => Ok(answer.clone()),
            Err(Fault::Transient(cause)) => Err(anyhow!("{cause}").into()),
            Err(Fault::Fatal(cause)) => Err(Fault::fatal(anyhow!("{cause}"))),
        }
    }
}

impl TransactionalLog for Transcript {
    fn take_over(&mut self) -> Result<()> {
        self.ask(Question::TakeOver).map(drop)
    }

    fn last_marker(&mut self) -> Result<Option<Marker>> {
        Ok(self.ask(Question::LastMarker)?.marker)
    }

    fn commit(&mut self, messages: &[Message<'_>], marker: &Marker) -> Result<Option<Refusal>> {
        let text = |message: &Message<'_>| String::from_utf8_lossy(message.value).into_owned();
        let (messages, marker) = (messages.iter().map(text).collect(), marker.clone());
        Ok(self.ask(Question::Commit(Transaction { messages, marker }))?.refusal)
    }
}

impl Host for Transcript {
    fn confirm_epoch(&self) -> Result<()> {
        self.ask(Question::ConfirmEpoch).map(drop)
    }

    fn pause(&self, duration: Duration) -> Result<()> {
        self.ask(Question::Pause(duration)).map(drop)
    }

    fn remark(&self, _: &str, _: usize, remark: Remark) {
        let _ = self.ask(Question::Remark(remark));
    }

    fn read_journal(&self, _: &str, _: u64, _: Duration) -> Result<JournalPage> {
        unreachable!("a committer reads no journal")
    }
}
