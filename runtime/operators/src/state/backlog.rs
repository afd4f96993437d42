//! Rows that wait in one channel, first in and first out, and the watermark that waits with them.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use millrace_dataflow::{Batch, Channel, Result, Segment, Time, channel_group};

use super::{Filing, RowId, RowStore};

/// The bytes of a row's id, time, rank and origin.
const ROW_OVERHEAD: usize = 48;

pub(crate) struct Backlog {
    /// Shares the rows' memory, and adds the moment of their coming as a last column.
    store: RowStore,
    waiting: VecDeque<Waiting>,
    bytes: usize,
    watermark: Time,
}

struct Waiting {
    /// With its origins, which the store drops.
    batch: Batch,
    first_id: RowId,
    since: Time,
    row_bytes: usize,
    /// The watermark that came before it, and that none may pass it.
    watermark: Time,
}

impl Backlog {
    pub fn new(name: impl Into<String>, schema: &Schema, channel: Channel) -> Self {
        let since = Arc::new(Field::new("since", DataType::Int64, true));
        let stored = Schema::new([&schema.fields()[..], &[since]].concat());
        let store = RowStore::new(name, stored.into(), Filing::Under(channel_group(channel.index)));
        Self { store, waiting: VecDeque::new(), bytes: 0, watermark: Time::MIN }
    }

    pub fn len(&self) -> usize {
        self.store.len()
    }

    /// About how much memory its rows take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The moment at which its first row was pushed, if it has any.
    pub fn waiting_since(&self) -> Option<Time> {
        self.waiting.front().map(|waiting| waiting.since)
    }

    pub fn push(&mut self, batch: Batch, now: Time) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let batch = batch.detached();
        let mut columns = batch.rows.columns().to_vec();
        columns.push(Arc::new(Int64Array::from_value(now, batch.len())));
        let bytes = columns.iter().map(|column| column.to_data().get_slice_memory_size());
        // The store copies rows when it merges them.
        let row_bytes = 2 * (bytes.sum::<Result<usize, _>>()? / batch.len() + ROW_OVERHEAD);
        let stored = batch.clone().with_columns(self.store.schema().clone(), columns)?;
        let (first_id, watermark) = (self.store.append(&stored)?.start, self.watermark);
        self.bytes += row_bytes * batch.len();
        self.waiting.push_back(Waiting { batch, first_id, since: now, row_bytes, watermark });
        Ok(())
    }

    /// Up to `most` of its first rows, as far as they were pushed together.
    pub fn pop(&mut self, most: usize) -> Option<Batch> {
        let first = self.waiting.front_mut().filter(|_| most > 0)?;
        let (len, count) = (first.batch.len(), most.min(first.batch.len()));
        (first.first_id..).take(count).for_each(|id| self.store.release(id));
        self.bytes -= first.row_bytes * count;
        if count == len {
            return self.waiting.pop_front().map(|waiting| waiting.batch);
        }
        let taken = first.batch.slice(0, count);
        first.batch = first.batch.slice(count, len - count);
        first.first_id += count as RowId;
        Some(taken)
    }

    /// Its first `count` rows, or all that it has.
    pub fn drain(&mut self, mut count: usize) -> impl Iterator<Item = Batch> {
        std::iter::from_fn(move || self.pop(count).inspect(|batch| count -= batch.len()))
    }

    pub fn advance(&mut self, watermark: Time) {
        self.watermark = watermark;
    }

    /// As much of the watermark `input` as may pass the rows that wait.
    pub fn output_watermark(&self, input: Time) -> Time {
        self.waiting.front().map_or(input, |waiting| waiting.watermark.min(input))
    }

    pub fn snapshot(&mut self) -> Result<Vec<Segment>> {
        self.store.snapshot()
    }

    pub fn restore(&mut self, segments: &[RecordBatch]) -> Result<()> {
        let mut pushes = Vec::new();
        for mut batch in self.store.saved(segments)? {
            let since = batch.rows.remove_column(batch.rows.num_columns() - 1);
            let mut offset = 0;
            for together in since.as_primitive::<Int64Type>().values().chunk_by(|a, b| a == b) {
                pushes.push((together[0], batch.slice(offset, together.len())));
                offset += together.len();
            }
        }
        // After a scale-down they come from several channels.
        pushes.sort_by_key(|(since, _)| *since);
        pushes.into_iter().try_for_each(|(since, batch)| self.push(batch, since))
    }
}
