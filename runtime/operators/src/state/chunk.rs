//! Some consecutive rows of a store, in memory and as segments.

use std::ops::RangeInclusive;

use arrow::array::{Array, BooleanArray, BooleanBufferBuilder, RecordBatch, UInt16Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Batch, KeyGroup, Rank, Result, Segment, Time, key_groups};

use super::graves::Listing;
use super::layout::{Layout, OWN_BYTES};
use super::{Filing, RowId};

pub(super) struct Chunk {
    pub rows: RecordBatch,
    pub times: ScalarBuffer<Time>,
    pub ranks: ScalarBuffer<Rank>,
    /// Ascending, and never empty.
    pub ids: ScalarBuffer<RowId>,
    /// The first and last of them, at hand for searches.
    pub span: RangeInclusive<RowId>,
    /// Empty until it is filed, which rows that leave soon never are.
    pub groups: ScalarBuffer<KeyGroup>,
    pub live: usize,
    /// What one row takes in a checkpoint, on average.
    pub row_bytes: usize,
    is_live: BooleanBufferBuilder,
    /// Its rows, once a checkpoint has them.
    sealed: Option<Segment>,
    /// The rows that have been released since the last checkpoint, if it was in that.
    newly_dead: Vec<u32>,
    pub listing: Listing,
}

impl Chunk {
    pub fn new(batch: &Batch, ids: ScalarBuffer<RowId>) -> Result<Self> {
        let len = batch.len();
        let bytes = batch.rows.columns().iter().map(|c| c.to_data().get_slice_memory_size());
        let mut is_live = BooleanBufferBuilder::new(len);
        is_live.append_n(len, true);
        Ok(Self {
            rows: batch.rows.clone(),
            times: batch.times.as_ref().map_or_else(|| vec![0; len].into(), |t| t.values().clone()),
            ranks: batch.ranks.clone().unwrap_or_else(|| vec![0; len].into()),
            span: ids[0]..=ids[len - 1],
            ids,
            groups: Vec::new().into(),
            live: len,
            row_bytes: bytes.sum::<Result<usize, _>>()? / len + OWN_BYTES,
            is_live,
            sealed: None,
            newly_dead: Vec::new(),
            listing: Listing::default(),
        })
    }

    /// The live rows of `chunks`, of which there is at least one, under the ids that they have.
    pub fn merge(schema: &SchemaRef, chunks: &[Self]) -> Result<Self> {
        let is_live = |chunk: &Self| BooleanArray::from(chunk.is_live.finish_cloned());
        let parts = chunks.iter().map(|chunk| filter_record_batch(&chunk.rows, &is_live(chunk)));
        let batch = Batch {
            times: Some(live_values(chunks, |chunk| &chunk.times).into()),
            ranks: Some(live_values(chunks, |chunk| &chunk.ranks).into()),
            ..concat_batches(schema, &parts.collect::<Result<Vec<_>, _>>()?)?.into()
        };
        let mut merged = Self::new(&batch, live_values(chunks, |chunk| &chunk.ids).into())?;
        if chunks.iter().all(|chunk| !chunk.groups.is_empty()) {
            merged.groups = live_values(chunks, |chunk| &chunk.groups).into();
        }
        Ok(merged)
    }

    pub fn row_of(&self, id: RowId) -> usize {
        if self.span.end() - self.span.start() < self.ids.len() as RowId {
            return (id - self.span.start()) as usize;
        }
        self.ids.binary_search(&id).expect("the row is still in the store")
    }

    pub fn release(&mut self, id: RowId) {
        let row = self.row_of(id);
        assert!(self.is_live.get_bit(row), "a row is released once");
        self.is_live.set_bit(row, false);
        self.live -= 1;
        if self.is_sealed() {
            self.newly_dead.push(row as u32);
        }
    }

    pub fn dead(&self) -> usize {
        self.ids.len() - self.live
    }

    pub fn live_bytes(&self) -> usize {
        self.live * self.row_bytes
    }

    pub fn is_sealed(&self) -> bool {
        self.sealed.is_some()
    }

    /// Works out the key groups of its rows, unless it knows them.
    pub fn file(&mut self, filing: Filing) -> Result<()> {
        if self.groups.is_empty() {
            let len = self.ids.len();
            let groups = match filing {
                Filing::ByKey(columns) => key_groups(&self.rows.columns()[..columns], len)?,
                Filing::Under(group) => UInt16Array::from_value(group, len),
            };
            self.groups = groups.values().clone();
        }
        Ok(())
    }

    /// Its rows, which are filed, as the same segment each time.
    pub fn seal(&mut self, layout: &Layout) -> Result<Segment> {
        let sealed = self.sealed.take().map_or_else(|| layout.rows(self), Ok)?;
        Ok(self.sealed.insert(sealed).clone())
    }

    /// The key group and id of each released row.
    pub fn graves(&self) -> (Vec<KeyGroup>, Vec<RowId>) {
        let is_dead = !&self.is_live.finish_cloned();
        is_dead.set_indices().map(|row| (self.groups[row], self.ids[row])).unzip()
    }

    /// Those of them that have come since it was sealed, or last asked.
    pub fn take_new_graves(&mut self) -> impl ExactSizeIterator<Item = (KeyGroup, RowId)> {
        let rows = std::mem::take(&mut self.newly_dead).into_iter();
        rows.map(|row| (self.groups[row as usize], self.ids[row as usize]))
    }
}

fn live_values<T: Copy>(chunks: &[Chunk], column: impl Fn(&Chunk) -> &[T]) -> Vec<T> {
    let mut live = Vec::with_capacity(chunks.iter().map(|chunk| chunk.live).sum());
    for chunk in chunks {
        let values = column(chunk);
        match chunk.dead() {
            0 => live.extend_from_slice(values),
            _ => live.extend(chunk.is_live.finish_cloned().set_indices().map(|row| values[row])),
        }
    }
    live
}
