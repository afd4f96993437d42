//! Finds out what fetching does not show.
//!
//! To a reader a lost cluster looks like a quiet topic. And when a topic is deleted and created
//! again, librdkafka goes on at the same offset of the new one without a word. So two threads keep
//! asking, on a connection where no fetch is in the way, and their answers count only briefly.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace_dataflow::{Context, Fault, Remark, Result};
use parking_lot::{Condvar, Mutex};
use rdkafka::Offset;

use super::TopicPartition;
use super::client::{Client, unusable};
use super::loss::Loss;
use super::reader::Claim;
use super::routine::Routine;

const ASK_IDS_EVERY: Duration = Duration::from_millis(200);
/// No longer than librdkafka pauses after the fetch that finds a topic gone.
const TRUST_IDS_FOR: Duration = Duration::from_millis(500);
const ASK_ENDS_EVERY: Duration = Duration::from_millis(500);
const TRUST_ENDS_FOR: Duration = Duration::from_millis(1500);
/// How long leaders are silent before the user is told. A planned change of leader is over sooner.
const HINDERED_AFTER: Duration = Duration::from_secs(2);
/// How often the cause of a hindrance is brought up to date.
const REMARK_EVERY: Duration = Duration::from_secs(30);

struct Findings {
    /// When the topics were last found to be the ones that the reader began with.
    ids_checked: Instant,
    /// A partition whose topic is another by now.
    recreated: Option<usize>,
    /// Why one of the topics cannot be read.
    objection: Option<String>,
    /// When the leaders last said where the partitions end, unless there has been trouble since.
    ends_heard: Option<Instant>,
    ends: Vec<i64>,
    fault: Option<Fault>,
}

impl Findings {
    fn are_ids_stale(&self) -> bool {
        self.ids_checked.elapsed() >= TRUST_IDS_FOR
    }
}

struct Board {
    findings: Mutex<Findings>,
    ids_checked: Condvar,
}

/// Whether a reader may take what has been fetched.
pub(super) enum Clearance {
    Given,
    Withheld,
    /// Never again, as the topic of the partition with this index was created anew.
    Recreated(usize),
}

/// Watches the partitions of one reader.
pub(super) struct Watch {
    board: Arc<Board>,
    _routines: [Routine; 2],
}

impl Watch {
    /// Asks through `asking`, and listens to `fetching`, which has just checked the claims' ids.
    pub fn start(
        asking: Client,
        fetching: Client,
        claims: &[Claim],
        context: Context,
    ) -> Result<Self> {
        let findings = Findings {
            ids_checked: Instant::now(),
            recreated: None,
            objection: None,
            ends_heard: Some(Instant::now()),
            ends: vec![0; claims.len()],
            fault: None,
        };
        let board = Arc::new(Board { findings: findings.into(), ids_checked: Condvar::new() });
        let places = Vec::from_iter(claims.iter().map(|claim| claim.place.clone()));
        let ids = IdCheck {
            client: asking.clone(),
            places: places.clone(),
            ids: claims.iter().map(|claim| claim.bookmark.topic_id.clone()).collect(),
            board: board.clone(),
        };
        let mut ends = EndCheck {
            asking,
            fetching,
            places,
            board: board.clone(),
            context,
            answered: Instant::now(),
            remarked: None,
        };
        let _routines = [
            Routine::start("kafka-ids", ASK_IDS_EVERY, move || ids.run())?,
            Routine::start("kafka-ends", ASK_ENDS_EVERY, move || ends.run())?,
        ];
        Ok(Self { board, _routines })
    }

    /// Waits up to `patience` for leave to read. It fails if the reader needs new connections.
    pub fn clearance(&self, patience: Duration) -> Result<Clearance> {
        let mut findings = self.board.findings.lock();
        self.board.ids_checked.wait_while_for(&mut findings, |it| it.are_ids_stale(), patience);
        findings.fault.take().map_or(Ok(()), Err)?;
        Ok(match findings.recreated {
            Some(partition) => Clearance::Recreated(partition),
            None if findings.are_ids_stale() => Clearance::Withheld,
            None => Clearance::Given,
        })
    }

    /// Whether a partition's leader has just said that nothing follows the offset `next`.
    pub fn confirms_end(&self, partition: usize, next: i64) -> bool {
        let findings = self.board.findings.lock();
        findings.ends_heard.is_some_and(|heard| heard.elapsed() < TRUST_ENDS_FOR)
            && findings.recreated.is_none()
            && next >= findings.ends[partition]
    }
}

struct IdCheck {
    client: Client,
    places: Vec<TopicPartition>,
    ids: Vec<Option<String>>,
    board: Arc<Board>,
}

impl IdCheck {
    fn run(&self) {
        let answer = self.client.topic_ids(&self.places);
        let mut findings = self.board.findings.lock();
        findings.objection = None;
        let Ok(ids) = answer else { return };
        let is_recreated = |(before, now): (&Option<_>, &Result<Option<_>, _>)| {
            now.as_ref().is_ok_and(|now| Loss::is_recreation(before.as_ref(), now.as_ref()))
        };
        let objection = |(place, id): (&TopicPartition, &Result<_, _>)| {
            id.as_ref().err().map(|reason| unusable(&place.topic, *reason))
        };
        findings.objection = self.places.iter().zip(&ids).find_map(objection);
        findings.recreated =
            findings.recreated.or_else(|| self.ids.iter().zip(&ids).position(is_recreated));
        if findings.recreated.is_none() {
            findings.ids_checked = Instant::now();
            self.board.ids_checked.notify_all();
        }
    }
}

struct EndCheck {
    asking: Client,
    /// Closing a client may take long, so this thread is the last to have it.
    fetching: Client,
    places: Vec<TopicPartition>,
    board: Arc<Board>,
    context: Context,
    answered: Instant,
    /// When the user was last told of the hindrance, while there is one.
    remarked: Option<Instant>,
}

impl EndCheck {
    fn run(&mut self) {
        while self.fetching.hears_trouble(Duration::ZERO) {
            self.board.findings.lock().ends_heard = None;
        }
        let answer = self.asking.hasty().bounds(&self.places, Offset::End);
        let board = self.board.clone();
        let mut findings = board.findings.lock();
        findings.ends_heard = answer.is_ok().then(Instant::now);
        // The Secret may have been mended, and only new clients read it.
        let listeners = [&self.asking, &self.fetching].map(Client::listener);
        if let Some(listener) = listeners.into_iter().find(|listener| listener.is_locked_out()) {
            findings.fault = Some(listener.cannot("connect", "refused"));
        }
        match (answer, &findings.objection) {
            (Ok(ends), _) => {
                findings.ends = ends;
                self.answered = Instant::now();
                self.asking.listener().forget_complaint();
                self.get_on();
            }
            (Err(_), Some(objection)) => self.be_hindered(&self.asking.listener().fault(objection)),
            (Err(fault), None) => self.be_hindered(&fault),
        }
    }

    fn be_hindered(&mut self, cause: &Fault) {
        if self.answered.elapsed() >= HINDERED_AFTER
            && self.remarked.is_none_or(|remarked| remarked.elapsed() >= REMARK_EVERY)
        {
            self.remarked = Some(Instant::now());
            self.context.remark(Remark::Hindered(cause.to_string()));
        }
    }

    fn get_on(&mut self) {
        if self.remarked.take().is_some() {
            self.context.remark(Remark::Unhindered);
        }
    }
}

impl Drop for EndCheck {
    fn drop(&mut self) {
        self.get_on();
    }
}
