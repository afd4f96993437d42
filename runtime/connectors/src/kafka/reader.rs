//! Reads one channel's partitions.

use std::time::Duration;

use anyhow::anyhow;
use millrace_dataflow::{BATCH_ROWS, Fault, Fetched, Lane, Position, Progress, Reader, Result};
use rdkafka::error::RDKafkaErrorCode;

use super::TopicPartition;
use super::client::Client;
use super::cursor::{Bookmark, Cursor};
use super::haul::{Decoders, Haul};
use super::native::{Event, Fetcher};
use super::watch::Watch;
use crate::RowShape;

/// Few enough that messages are still in the cache when they are freed.
const FETCH_EVENTS: usize = 512;
/// The size at which a batch of large messages closes.
const BATCH_BYTES: usize = 4 << 20;

/// A partition that has been dealt to this reader.
pub(super) struct Claim {
    pub cluster: String,
    pub place: TopicPartition,
    pub lane: Lane,
    pub cursor: Cursor,
}

pub(super) struct KafkaReader {
    fetcher: Fetcher,
    client: Client,
    /// Dropped last, which leaves closing the client to its thread.
    watch: Watch,
    claims: Vec<Claim>,
    is_held: Vec<bool>,
    shape: RowShape,
    decoders: Decoders,
}

impl KafkaReader {
    pub fn start(
        client: Client,
        watch: Watch,
        claims: Vec<Claim>,
        shape: RowShape,
    ) -> Result<Self> {
        let (fetcher, decoders) = (client.fetcher(), Decoders::new(&shape));
        let is_held = vec![false; claims.len()];
        let mut reader = Self { fetcher, client, watch, claims, is_held, shape, decoders };
        reader.fetch_what_is_wanted().map(|()| reader)
    }

    /// Stopping a partition discards what was fetched of it, so a hold counts only once the others
    /// are read without it.
    fn fetch_what_is_wanted(&mut self) -> Result<()> {
        for (index, Claim { place, cursor, .. }) in self.claims.iter().enumerate() {
            if self.is_held[index] || cursor.progress() == Progress::Finished {
                self.fetcher.stop(index);
            } else if !self.fetcher.is_started(index) {
                let started = self.fetcher.start(index, place, cursor.next);
                started.map_err(|code| {
                    self.client.listener().cannot(format_args!("read {place}"), code)
                })?;
            }
        }
        Ok(())
    }

    /// Adds up to `limit` events to `haul`, and tells how many there were.
    fn fetch(&mut self, haul: &mut Haul, limit: usize, patience: Duration) -> Result<usize> {
        let events = self.fetcher.fetch(limit, patience);
        for (index, event) in events.iter() {
            let claim = &mut self.claims[index];
            match event {
                Event::Message(message) if !claim.cursor.admit(message.offset()) => {}
                Event::Message(message) => haul.push(index, &message)?,
                Event::End { offset } => claim.cursor.reach_end(offset),
                Event::Error { code, text } => {
                    return Err(fetch_fault(&self.client, claim, code, text));
                }
            }
        }
        Ok(events.len())
    }
}

impl Reader for KafkaReader {
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>> {
        self.watch.check()?;
        self.fetch_what_is_wanted()?;
        let mut haul = Haul::new(&self.shape);

        // A fetch waits until it is full, so only the first event is waited for.
        let mut events = self.fetch(&mut haul, 1, patience)?;
        let mut has_more = events > 0;
        while has_more && events < BATCH_ROWS && haul.bytes < BATCH_BYTES {
            let limit = FETCH_EVENTS.min(BATCH_ROWS - events);
            let count = self.fetch(&mut haul, limit, Duration::ZERO)?;
            events += count;
            has_more = count == limit;
        }

        if haul.is_empty() {
            return Ok(None);
        }
        haul.decode(&self.shape, &mut self.decoders, &self.claims).map(Some)
    }

    fn hold(&mut self, partition: usize, is_held: bool) {
        self.is_held[partition] = is_held;
    }

    fn progress(&self, partition: usize) -> Progress {
        match self.claims[partition].cursor.progress() {
            Progress::CaughtUp if !self.watch.is_connected() => Progress::Behind,
            progress => progress,
        }
    }

    fn position(&self, partition: usize) -> Position {
        let Claim { cluster, cursor, .. } = &self.claims[partition];
        serde_json::json!(Bookmark { cluster: cluster.clone(), cursor: *cursor })
    }
}

fn fetch_fault(client: &Client, claim: &Claim, code: RDKafkaErrorCode, text: &[u8]) -> Fault {
    let Claim { place, cursor, .. } = claim;
    match code {
        RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::LogTruncation => {
            Fault::fatal(anyhow!(
                "Kafka no longer has offset {} of {place}, where the job is to go on: its messages \
                 have expired, or the topic was truncated or made anew; to go on without them, \
                 rename the step or start the job afresh",
                cursor.next
            ))
        }
        _ => client.listener().cannot(format_args!("read {place}"), String::from_utf8_lossy(text)),
    }
}
