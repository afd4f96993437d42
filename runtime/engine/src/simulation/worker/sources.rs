//! The tasks of `orders` and `sensor`. Each reads just before its barrier, as nobody could tell.

use std::ops::Range;
use std::time::Duration;

use millrace_dataflow::{Result, Time};
use millrace_state::{PartitionState, Span, StepState};

use super::exchange::Parcel;
use super::execution::Shared;
use super::saver::{Cut, Saver};
use crate::protocol::{Reply, Request, TaskId};
use crate::simulation::input::{ORDER_PARTITIONS, Quality, Record, SENSOR_PARTITION};
use crate::simulation::job::{COPIES, ORDERS, ORDERS_HEAD, SENSOR};

struct Cursor {
    partition: usize,
    /// Ahead of `next` in a journal, by the messages that its broker has repeated.
    position: u64,
    /// The offset of the next record. It is saved as the partition's highest time.
    next: usize,
}

pub async fn run(shared: &Shared, task: TaskId) -> Result<()> {
    let is_orders = task.head == ORDERS_HEAD;
    let step = if is_orders { ORDERS } else { SENSOR };
    let mut saver = Saver::recover(shared, task, is_orders.then_some(COPIES)).await?;
    let partitions = match is_orders {
        true => (0..ORDER_PARTITIONS).filter(|&it| shared.channel(task).is_dealt(it)).collect(),
        false => vec![SENSOR_PARTITION],
    };
    let restore = |partition| Cursor::restore(shared.saved(step), partition);
    let mut cursors = Vec::from_iter(partitions.into_iter().map(restore));
    let (mut checkpoint, mut is_reading) = (shared.assignment.checkpoint, false);
    loop {
        let barrier = shared.signal(|signals| signals.barrier_after(checkpoint).cloned()).await?;
        let (mut records, mut spans) = (Vec::new(), Vec::new());
        for cursor in cursors.iter_mut().filter(|it| is_reading && !it.is_at_end(shared)) {
            let first = cursor.next;
            records.extend(cursor.read(shared).await?);
            spans.push(span(cursor.partition, first..cursor.next));
        }
        (checkpoint, is_reading) = (barrier.checkpoint, barrier.keep_reading);
        // Partitions interleave, and will not when the output is made again.
        records.sort_by_key(|record| record.offset);
        for malformed in records.extract_if(.., |record| record.quality == Quality::Malformed) {
            saver.reject(step, &malformed.line(malformed.amount));
        }

        let is_exhausted = cursors.iter().all(|cursor| cursor.is_at_end(shared));
        for channel in 0..shared.spec.width {
            let records = records.iter().filter(|record| shared.owner(record.key) == channel);
            let parcel = Parcel { records: records.copied().collect(), checkpoint, is_exhausted };
            shared.cluster.exchange.inbox(shared.assignment.epoch, channel).send(parcel);
        }
        let (output, spans) = (records.iter().map(copy).collect(), Some(spans));
        let mut cut = Cut { checkpoint, output, spans, is_exhausted, ..Cut::default() };
        let partitions = cursors.iter().map(Cursor::save).collect();
        cut.snapshot
            .steps
            .insert(step.to_owned(), StepState { partitions, ..StepState::default() });
        saver.checkpoint(cut).await?;
    }
}

/// What `copies` makes of these records.
pub fn copies_of(shared: &Shared, spans: &[Span]) -> Vec<String> {
    let records = spans.iter().flat_map(|span| {
        let partition = &shared.cluster.input[span.partition.parse::<usize>().unwrap()];
        &partition[span.from.as_u64().unwrap() as usize..][..span.records as usize]
    });
    records.filter(|record| record.quality != Quality::Malformed).map(copy).collect()
}

fn copy(record: &Record) -> String {
    record.line(record.amount)
}

fn span(partition: usize, offsets: Range<usize>) -> Span {
    let (from, records) = (offsets.start.into(), offsets.len() as u64);
    Span { partition: partition.to_string(), from, records }
}

impl Cursor {
    fn restore(saved: &StepState, partition: usize) -> Self {
        let saved = saved.partitions.get(&partition.to_string());
        let position = saved.and_then(|saved| saved.position.as_u64()).unwrap_or(0);
        Self { partition, position, next: saved.map_or(0, |saved| saved.highest_time as usize) }
    }

    fn save(&self) -> (String, PartitionState) {
        let (position, highest_time) = (self.position.into(), self.next as Time);
        (self.partition.to_string(), PartitionState { position, highest_time })
    }

    fn is_at_end(&self, shared: &Shared) -> bool {
        self.next == shared.cluster.input[self.partition].len()
    }

    /// A few records, and never the same ones at the next try.
    async fn read(&mut self, shared: &Shared) -> Result<Vec<Record>> {
        let input = &shared.cluster.input[self.partition];
        let mut offsets = match self.partition {
            SENSOR_PARTITION => read_journal(shared, self.position).await?,
            _ => (self.next..input.len()).collect(),
        };
        offsets.truncate(shared.caller.world.roll(1..=4));
        self.position += offsets.len() as u64;
        offsets.retain(|&offset| {
            let is_new = offset >= self.next;
            self.next = self.next.max(offset + 1);
            is_new
        });
        Ok(offsets.into_iter().map(|offset| input[offset]).collect())
    }
}

async fn read_journal(shared: &Shared, position: u64) -> Result<Vec<usize>> {
    let (step, patience) = (SENSOR.to_owned(), Duration::ZERO);
    let reply = shared.call(Request::ReadJournal { step, position, patience }).await?;
    let Reply::Journal { entries, .. } = reply else { unreachable!("a journal gives entries") };
    entries.iter().map(|entry| Ok(str::from_utf8(entry)?.parse()?)).collect()
}
