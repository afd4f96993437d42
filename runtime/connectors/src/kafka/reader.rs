//! Turns one channel's messages into rows.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use arrow::array::{ArrayRef, Int64Array, StringArray, StringBuilder, TimestampNanosecondArray};
use millrace_dataflow::{BATCH_ROWS, Fault, Fetch, Fetched, Lane, Position, Progress, Reader};
use millrace_dataflow::{Result, Time, now};
use millrace_formats::{Failure, MessageDecoder, RecordsBuilder};
use rdkafka::error::RDKafkaErrorCode;

use super::TopicPartition;
use super::client::Client;
use super::cursor::{Bookmark, Cursor};
use super::native::{Event, Fetcher};
use super::watch::Watch;
use crate::rows::{payloads, refuse};
use crate::{Metadata, RowShape};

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
    shape: RowShape,
    decoder: MessageDecoder,
}

impl KafkaReader {
    pub fn start(
        client: Client,
        watch: Watch,
        claims: Vec<Claim>,
        shape: RowShape,
    ) -> Result<Self> {
        let mut fetcher = client.fetcher();
        for (index, Claim { place, cursor, .. }) in claims.iter().enumerate() {
            if cursor.progress() != Progress::Finished {
                (fetcher.start(index, place, cursor.next))
                    .map_err(|code| client.listener().cannot(format_args!("read {place}"), code))?;
            }
        }
        Ok(Self { fetcher, client, watch, claims, decoder: shape.decoding.messages(), shape })
    }

    /// Adds up to `limit` events to `haul`, and tells how many there were.
    fn fetch(&mut self, haul: &mut Haul, limit: usize, patience: Duration) -> Result<usize> {
        let events = self.fetcher.fetch(limit, patience);
        for (index, event) in events.iter() {
            let claim = &mut self.claims[index];
            match event {
                Event::Message { offset, .. } if !claim.cursor.admit(offset) => {}
                Event::Message { value: None, .. } => haul.tombstones += 1,
                Event::Message { offset, millis, key, value: Some(value) } => {
                    haul.push(index, offset, millis, key, value);
                }
                Event::End { offset } => claim.cursor.reach_end(offset),
                Event::Error { code, text } => {
                    return Err(fetch_fault(&self.client, claim, code, text));
                }
            }
        }
        Ok(events.len())
    }

    fn decode(&mut self, haul: Haul) -> Result<Fetched> {
        let Haul { values, lane_of, offsets, times, keys, bad_keys, tombstones, .. } = haul;
        let records = values.finish();
        let decoded =
            refuse(self.decoder.decode(&records).map_err(crate::format_fault)?, bad_keys)?;
        let keys = keys.map(|mut keys| Arc::new(keys.finish()) as ArrayRef);
        let places = || lane_of.iter().map(|&lane| &self.claims[lane as usize].place);
        let rows = self.shape.rows(&decoded, |metadata| match metadata {
            Metadata::Topic => Arc::new(StringArray::from_iter_values(places().map(|p| &p.topic))),
            Metadata::Key => keys.clone().expect("keys are kept when they are asked for"),
            Metadata::Partition => {
                Arc::new(Int64Array::from_iter_values(places().map(|place| place.number.into())))
            }
            Metadata::Offset => {
                Arc::new(Int64Array::from_iter_values(offsets.iter().map(|&offset| offset as i64)))
            }
            Metadata::Timestamp => Arc::new(TimestampNanosecondArray::from_iter(&times)),
            Metadata::Payload => payloads(&records),
            Metadata::File => unreachable!("messages have no file"),
        })?;

        let read_at = now();
        let arrivals = Some(times.iter().map(|time| time.unwrap_or(read_at)).collect());
        let lanes = self.claims.iter().map(|claim| claim.lane.clone()).collect();
        let fetch = Fetch { lanes, lane_of, positions: offsets, records: Some(records) };
        Ok(Fetched { fetch, rows, failures: decoded.failures, arrivals, skipped: tombstones })
    }
}

impl Reader for KafkaReader {
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>> {
        self.watch.check()?;
        let keys = self.shape.metadata.contains(&Metadata::Key).then(StringBuilder::new);
        let mut haul = Haul { keys, ..Haul::default() };

        // A fetch waits until it is full, so only the first event is waited for.
        let mut events = self.fetch(&mut haul, 1, patience)?;
        let mut has_more = events > 0;
        while has_more && events < BATCH_ROWS && haul.bytes < BATCH_BYTES {
            let limit = FETCH_EVENTS.min(BATCH_ROWS - events);
            let count = self.fetch(&mut haul, limit, Duration::ZERO)?;
            events += count;
            has_more = count == limit;
        }

        for (index, claim) in self.claims.iter().enumerate() {
            if claim.cursor.progress() == Progress::Finished {
                self.fetcher.stop(index);
            }
        }
        if haul.offsets.is_empty() && haul.tombstones == 0 {
            return Ok(None);
        }
        self.decode(haul).map(Some)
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

/// The messages of one read, copied out of librdkafka's buffers.
#[derive(Default)]
struct Haul {
    values: RecordsBuilder,
    bytes: usize,
    lane_of: Vec<u32>,
    offsets: Vec<u64>,
    times: Vec<Option<Time>>,
    /// Present if keys are asked for.
    keys: Option<StringBuilder>,
    bad_keys: Vec<Failure>,
    tombstones: u64,
}

impl Haul {
    fn push(&mut self, lane: usize, offset: i64, millis: i64, key: Option<&[u8]>, value: &[u8]) {
        if let Some(keys) = &mut self.keys {
            let text = key.map(str::from_utf8).transpose().unwrap_or_else(|_| {
                let reason = "the message's key is not UTF-8 text".to_owned();
                self.bad_keys.push(Failure { index: self.offsets.len(), reason });
                None
            });
            keys.append_option(text);
        }
        self.values.push(value);
        self.bytes += value.len() + key.map_or(0, <[u8]>::len);
        self.lane_of.push(lane as u32);
        self.offsets.push(offset as u64);
        // A message without a timestamp has -1.
        self.times.push(millis.checked_mul(1_000_000).filter(|time| *time >= 0));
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
