//! Reads one channel's partitions.

use std::time::Duration;

use millrace_dataflow::{BATCH_ROWS, Context, Fetched, Lane, Position, Progress, Reader};
use millrace_dataflow::{Remark, Result};
use rdkafka::Offset;
use rdkafka::error::RDKafkaErrorCode as Code;
use serde::Deserialize;

use super::TopicPartition;
use super::client::Client;
use super::cursor::Bookmark;
use super::group::Group;
use super::haul::{Decoders, Haul};
use super::loss::{Loss, OnDataLoss};
use super::native::{Event, Fetcher};
use super::routine::Routine;
use super::watch::{Clearance, Watch};
use crate::RowShape;

/// Few enough that messages are still in the cache when they are freed.
const FETCH_EVENTS: usize = 512;
/// The size at which a batch of large messages closes.
const BATCH_BYTES: usize = 4 << 20;

/// A partition that has been dealt to this reader.
pub(super) struct Claim {
    pub place: TopicPartition,
    pub lane: Lane,
    pub bookmark: Bookmark,
}

/// The threads that work beside a reader.
pub(super) struct Aides {
    pub watch: Watch,
    pub group: Group,
    pub _discovery: Option<Routine>,
}

pub(super) struct KafkaReader {
    fetcher: Fetcher,
    client: Client,
    /// Dropped after those, which leaves closing the client to the watch's thread.
    aides: Aides,
    claims: Vec<Claim>,
    is_held: Vec<bool>,
    /// The partitions at which fetching has stopped for an offset that Kafka lacks, with that offset.
    strayed: Vec<(usize, i64)>,
    on_data_loss: OnDataLoss,
    context: Context,
    shape: RowShape,
    decoders: Decoders,
}

impl KafkaReader {
    pub fn start(
        client: &Client,
        aides: Aides,
        claims: Vec<Claim>,
        on_data_loss: OnDataLoss,
        context: Context,
        shape: RowShape,
    ) -> Result<Self> {
        let mut reader = Self {
            fetcher: client.fetcher(),
            client: client.hasty(),
            aides,
            is_held: vec![false; claims.len()],
            claims,
            strayed: Vec::new(),
            on_data_loss,
            context,
            decoders: Decoders::new(&shape),
            shape,
        };
        reader.fetch_what_is_wanted().map(|()| reader)
    }

    /// Stopping a partition discards what was fetched of it, so a hold counts only once the others
    /// are read without it.
    fn fetch_what_is_wanted(&mut self) -> Result<()> {
        for (index, Claim { place, bookmark: Bookmark { cursor, .. }, .. }) in
            self.claims.iter().enumerate()
        {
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
            let Claim { place, bookmark: Bookmark { cursor, .. }, .. } = &mut self.claims[index];
            match event {
                Event::Message(message) if !cursor.admit(message.offset()) => {}
                Event::Message(message) => haul.push(index, &message)?,
                Event::End { offset } => cursor.reach_end(offset),
                Event::Error {
                    code: Code::AutoOffsetReset | Code::LogTruncation, offset, ..
                } => {
                    self.strayed.push((index, offset));
                }
                Event::Error { code, .. } if is_outage(code) => {}
                Event::Error { text, .. } => {
                    let cause = String::from_utf8_lossy(text);
                    return Err(self.client.listener().cannot(format_args!("read {place}"), cause));
                }
            }
        }
        Ok(events.len())
    }

    /// What has become of a partition's position, which the broker has refused at `offset`.
    fn loss_at(&self, partition: usize, offset: i64) -> Result<Option<Loss>> {
        let Claim { place, bookmark, .. } = &self.claims[partition];
        let place = std::slice::from_ref(place);
        let beginning = self.client.bounds(place, Offset::Beginning)?[0];
        let end = self.client.bounds(place, Offset::End)?[0];
        // Asked last, so that the bounds are known to be those of the same topic.
        let id = self.client.topic_ids(place)?.swap_remove(0)?;
        if Loss::is_recreation(bookmark.topic_id.as_ref(), id.as_ref()) {
            return Ok(Some(Loss::Recreated));
        }
        // A log that was cut back may have grown again, and then `offset` is where it was cut.
        let end = if offset >= beginning { end.min(offset) } else { end };
        Ok(Loss::within(bookmark.cursor.next, beginning, end))
    }

    fn face(&mut self, loss: Loss, partition: usize) -> Result<()> {
        let Claim { place, bookmark: Bookmark { cursor, .. }, .. } = &mut self.claims[partition];
        // The new topic needs new clients and may have other partitions, so a new reader skips.
        if (loss, self.on_data_loss) == (Loss::Recreated, OnDataLoss::Skip) {
            self.context.remark(Remark::Repartitioned);
            return Ok(());
        }
        self.on_data_loss.face(loss, place, cursor.next, &self.context)?;
        if let Loss::Expired { beginning: offset } | Loss::Truncated { end: offset } = loss {
            cursor.jump(offset);
        }
        Ok(())
    }
}

impl Reader for KafkaReader {
    fn read(&mut self, patience: Duration) -> Result<Option<Fetched>> {
        match self.aides.watch.clearance(patience)? {
            Clearance::Given => {}
            Clearance::Withheld => return Ok(None),
            Clearance::Recreated(partition) => {
                return self.face(Loss::Recreated, partition).map(|()| None);
            }
        }
        if let Some((partition, offset)) = self.strayed.pop() {
            // Whatever is left unexplained comes up again when fetching starts anew.
            self.fetcher.stop(partition);
            if let Ok(Some(loss)) = self.loss_at(partition, offset) {
                self.face(loss, partition)?;
            }
        }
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
        let cursor = &self.claims[partition].bookmark.cursor;
        match cursor.progress() {
            Progress::CaughtUp if !self.aides.watch.confirms_end(partition, cursor.next) => {
                Progress::Behind
            }
            progress => progress,
        }
    }

    fn position(&self, partition: usize) -> Position {
        serde_json::json!(self.claims[partition].bookmark)
    }

    fn committed(&mut self, positions: &[Position]) {
        let next = |position| Bookmark::deserialize(position).expect("it gave them").cursor.next;
        self.aides.group.offer(positions.iter().map(next).collect());
    }
}

/// Whether librdkafka keeps trying after this error, and the watch reports it if it lasts.
fn is_outage(code: Code) -> bool {
    matches!(
        code,
        Code::BrokerTransportFailure
            | Code::InconsistentTopicId
            | Code::NetworkException
            | Code::OperationTimedOut
            | Code::RequestTimedOut
            | Code::UnknownPartition
            | Code::UnknownTopic
            | Code::UnknownTopicId
            | Code::UnknownTopicOrPartition
    )
}
