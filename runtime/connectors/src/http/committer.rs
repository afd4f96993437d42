//! Posts a checkpoint's rows, in order and one request at a time.

use std::io::Read;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::anyhow;
use bytes::Bytes;
use chrono::Utc;
use millrace_dataflow::{Committer, Context, Fault, Rejection, Result};
use reqwest::blocking::{Client, Response};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use url::Url;
use xxhash_rust::xxh3::xxh3_128;

use super::IDEMPOTENCY_KEY;
use super::answer::{Verdict, retry_after, verdict};
use super::body::Bodies;
use crate::message::Message;
use crate::outbox::Staged;

/// The pause after a request's first failure, which doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Shorter pauses are left out of the log.
const NOTABLE_PAUSE: Duration = Duration::from_millis(500);
/// After this many, the job reports the fault and goes back to its last checkpoint.
const RETRIES: u32 = 7;
/// How soon a committer that pauses notices that it has been superseded.
const CONFIRM_EVERY: Duration = Duration::from_secs(1);
/// An answer has to be read for its connection to be used again, which is worth this much.
const ANSWER_BYTES: u64 = 64 << 10;
/// How much of a refusal's answer goes into the dead letter.
const EXCERPT_CHARS: usize = 200;

/// Where requests go, and what they look like.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
    pub bodies: Bodies,
}

pub(super) struct HttpCommitter {
    client: Client,
    endpoint: Endpoint,
    context: Context,
    writer: usize,
    refused: Vec<Rejection>,
}

/// How a request ended, if trying again is of no use.
enum Outcome {
    Delivered,
    Refused(String),
}

/// Why a request is worth trying again, and how long the server has asked us to wait.
struct Setback(String, Option<Duration>);

impl HttpCommitter {
    pub fn new(client: Client, endpoint: Endpoint, context: Context, writer: usize) -> Self {
        Self { client, endpoint, context, writer, refused: Vec::new() }
    }

    /// Delivers messages that begin at `first` of their checkpoint. If the server refuses them,
    /// each half goes by itself, until the rows that it objects to stand alone.
    fn deliver(&mut self, checkpoint: u64, first: usize, messages: &[Message<'_>]) -> Result<()> {
        // A recovery cuts a checkpoint into the same requests, and so gives them the same keys.
        let Context { identity, step, .. } = &self.context;
        let rows = (&identity.incarnation, step, self.writer, checkpoint, first, messages.len());
        let key = format!("{:032x}", xxh3_128(&postcard::to_stdvec(&rows)?));

        match (self.post(&key, &self.endpoint.bodies.body(messages))?, messages) {
            (Outcome::Delivered, _) => {}
            (Outcome::Refused(reason), [only]) => {
                self.refused.push(Rejection::of_message(only.value, reason));
            }
            (Outcome::Refused(_), _) => {
                let (front, back) = messages.split_at(messages.len() / 2);
                self.deliver(checkpoint, first, front)?;
                self.deliver(checkpoint, first + front.len(), back)?;
            }
        }
        Ok(())
    }

    fn post(&self, key: &str, body: &[u8]) -> Result<Outcome> {
        let mut pauses = (0..RETRIES).map(|retry| FIRST_PAUSE * (1 << retry));
        loop {
            match self.attempt(key, body)? {
                Ok(outcome) => return Ok(outcome),
                Err(Setback(problem, asked)) => {
                    let pause = pauses.next().ok_or_else(|| self.fault(&problem))?;
                    let pause = pause.max(asked.unwrap_or_default());
                    if pause >= NOTABLE_PAUSE {
                        let (step, fault) = (&self.context.step, self.fault(&problem));
                        tracing::warn!("step `{step}`: {fault}; trying again in {pause:.1?}");
                    }
                    self.pause(pause)?;
                }
            }
        }
    }

    fn attempt(&self, key: &str, body: &[u8]) -> Result<Result<Outcome, Setback>> {
        let Endpoint { url, headers, .. } = &self.endpoint;
        let request = self.client.post(url.clone()).headers(headers.clone());
        let response = match request.header(IDEMPOTENCY_KEY, key).body(body.to_vec()).send() {
            Ok(response) => response,
            Err(error) => {
                let error = anyhow!(error.without_url());
                return Ok(Err(Setback(format!("gave no answer: {}", error.root_cause()), None)));
            }
        };
        let status = response.status();
        let asked = response.headers().get(RETRY_AFTER).and_then(|header| header.to_str().ok());
        let asked = asked.and_then(|header| retry_after(header, Utc::now()));
        let excerpt = excerpt(response);
        Ok(match verdict(status) {
            Verdict::Delivered => Ok(Outcome::Delivered),
            Verdict::Refused => {
                Ok(Outcome::Refused(format!("the server answered {status}: {excerpt:?}")))
            }
            Verdict::Busy => Err(Setback(format!("answered {status}"), asked)),
            Verdict::Misdirected(remedy) => {
                return Err(self.fault(&format!("answered {status}; {remedy}")));
            }
        })
    }

    fn pause(&self, span: Duration) -> Result<()> {
        let end = Instant::now() + span;
        while let Some(rest) = end.checked_duration_since(Instant::now()) {
            thread::sleep(rest.min(CONFIRM_EVERY));
            self.context.host.confirm_epoch()?;
        }
        Ok(())
    }

    /// Names the server without the URL's path, which for many a webhook is the credential.
    fn fault(&self, problem: &str) -> Fault {
        anyhow!("the server at {} {problem}", self.endpoint.url.origin().ascii_serialization())
            .into()
    }
}

impl Committer for HttpCommitter {
    fn release(&mut self, checkpoint: u64, staged: Bytes) -> Result<()> {
        let messages = Staged::read(&staged)?.messages;
        let (mut done, mut confirmed) = (0, Instant::now());
        while done < messages.len() {
            // No server fences us, and a release may take long.
            if confirmed.elapsed() > CONFIRM_EVERY {
                self.context.host.confirm_epoch()?;
                confirmed = Instant::now();
            }
            let len = self.endpoint.bodies.next_len(&messages[done..]);
            self.deliver(checkpoint, done, &messages[done..done + len])?;
            done += len;
        }
        Ok(())
    }

    fn take_refused(&mut self) -> Vec<Rejection> {
        mem::take(&mut self.refused)
    }
}

fn excerpt(response: Response) -> String {
    let mut bytes = Vec::new();
    // The status has decided, so an answer that breaks off changes nothing.
    let _ = response.take(ANSWER_BYTES).read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).trim().chars().take(EXCERPT_CHARS).collect()
}
