//! Posts rows, in order and one request at a time.

use std::io::Read;
use std::mem;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use bytes::Bytes;
use chrono::Utc;
use millrace_dataflow::{Committer, Context, Courier, Epoch, Fault, Rejection, Result};
use reqwest::blocking::{Client, Response};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde::Serialize;
use url::Url;
use xxhash_rust::xxh3::xxh3_128;

use super::IDEMPOTENCY_KEY;
use super::answer::{Verdict, retry_after, verdict};
use super::body::Bodies;
use crate::message::Message;
use crate::outbox::{Staged, messages_in};
use crate::stall::{NOTABLE_SILENCE, Stall};

/// How soon a long delivery notices that its assignment has ended.
const CHECK_EVERY: Duration = Duration::from_secs(1);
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

impl Endpoint {
    /// Names the server without the URL's path, which for many a webhook is the credential.
    pub fn fault(&self, problem: &str) -> Fault {
        anyhow!("the server at {} {problem}", self.url.origin().ascii_serialization()).into()
    }
}

pub(super) struct Poster {
    client: Client,
    endpoint: Endpoint,
    context: Context,
    writer: usize,
    /// How often it has been given rows as a courier.
    sendings: u64,
    refused: Vec<Rejection>,
}

/// Tells the rows of one delivery from all others of their writer.
#[derive(Clone, Copy, Serialize)]
enum Lot {
    /// A recovery cuts a checkpoint into the same requests, and so gives them the same keys.
    Checkpoint(u64),
    Sending(Epoch, u64),
}

/// How a request ended, if trying again is of no use.
enum Outcome {
    Delivered,
    Refused(String),
}

/// Why a request is worth trying again, and how long the server has asked us to wait.
struct Setback(String, Option<Duration>);

impl Poster {
    pub fn new(client: Client, endpoint: Endpoint, context: Context, writer: usize) -> Self {
        Self { client, endpoint, context, writer, sendings: 0, refused: Vec::new() }
    }

    fn deliver_all(&mut self, lot: Lot, messages: &[Message<'_>]) -> Result<()> {
        let (mut done, mut checked) = (0, Instant::now());
        while done < messages.len() {
            if checked.elapsed() > CHECK_EVERY {
                self.check_assignment(lot)?;
                checked = Instant::now();
            }
            let len = self.endpoint.bodies.next_len(&messages[done..]);
            self.deliver(lot, done, &messages[done..done + len])?;
            done += len;
        }
        Ok(())
    }

    /// No server fences us. A courier does not ask the coordinator, which it must do without.
    fn check_assignment(&self, lot: Lot) -> Result<()> {
        match lot {
            Lot::Checkpoint(_) => self.context.host.confirm_epoch(),
            Lot::Sending(..) => self.context.check_running(),
        }
    }

    /// Delivers messages that begin at `first` of their lot. If the server refuses them, each half
    /// goes by itself, until the rows that it objects to stand alone.
    fn deliver(&mut self, lot: Lot, first: usize, messages: &[Message<'_>]) -> Result<()> {
        let Context { identity, step, .. } = &self.context;
        let rows = (&identity.incarnation, step, self.writer, lot, first, messages.len());
        let key = format!("{:032x}", xxh3_128(&postcard::to_stdvec(&rows)?));

        match (self.post(lot, &key, &self.endpoint.bodies.body(messages))?, messages) {
            (Outcome::Delivered, _) => {}
            (Outcome::Refused(reason), [only]) => {
                self.refused.push(Rejection::of_message(only.value, reason));
            }
            (Outcome::Refused(_), _) => {
                let (front, back) = messages.split_at(messages.len() / 2);
                self.deliver(lot, first, front)?;
                self.deliver(lot, first + front.len(), back)?;
            }
        }
        Ok(())
    }

    fn post(&self, lot: Lot, key: &str, body: &[u8]) -> Result<Outcome> {
        let mut stall = Stall::new(&self.context);
        loop {
            let began = Instant::now();
            let Setback(problem, asked) = match self.attempt(key, body)? {
                Ok(outcome) => return Ok(outcome),
                Err(setback) => setback,
            };
            let asked = asked.unwrap_or_default();
            if stall.is_lasting() || began.elapsed() + asked > NOTABLE_SILENCE {
                stall.report(&self.endpoint.fault(&problem));
            }
            stall.pause(asked)?;
            self.check_assignment(lot)?;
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
                return Err(self.endpoint.fault(&format!("answered {status}; {remedy}")));
            }
        })
    }
}

impl Committer for Poster {
    fn release(&mut self, checkpoint: u64, staged: Bytes) -> Result<()> {
        self.deliver_all(Lot::Checkpoint(checkpoint), &Staged::read(&staged)?.messages)
    }

    fn take_refused(&mut self) -> Vec<Rejection> {
        mem::take(&mut self.refused)
    }
}

impl Courier for Poster {
    fn send(&mut self, parcels: &[Bytes], refused: &mut Vec<Rejection>) -> Result<()> {
        self.sendings += 1;
        self.deliver_all(Lot::Sending(self.context.epoch, self.sendings), &messages_in(parcels)?)?;
        refused.append(&mut self.refused);
        Ok(())
    }
}

fn excerpt(response: Response) -> String {
    let mut bytes = Vec::new();
    // The status has decided, so an answer that breaks off changes nothing.
    let _ = response.take(ANSWER_BYTES).read_to_end(&mut bytes);
    String::from_utf8_lossy(&bytes).trim().chars().take(EXCERPT_CHARS).collect()
}
