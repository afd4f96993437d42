//! Rows that an operator keeps, each until it releases it.
//!
//! They lie in immutable chunks, so a checkpoint stores only the new ones. Chunks that are small or
//! much released are rewritten, with ids as they are. That is done a little with each batch, and
//! only as fast as rows are released, so neither a barrier nor a checkpoint gets much of it.

use std::ops::Range;

use arrow::array::{Array, RecordBatch, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{BATCH_ROWS, Batch, KeyGroup, Result, Segment, Time, Turn, record_batch};

use super::chunk::Chunk;
use super::graves::Graves;
use super::layout::Layout;
use super::tidying::{Tidying, full_chunk};

/// So many fresh chunks, or released rows, are never worth tidying between checkpoints.
const SPARE_CHUNKS: usize = 64;
const SPARE_ROWS: usize = 2 * BATCH_ROWS;

/// One call stops tidying once it has copied so much.
const SLICE_BYTES: usize = 2 << 20;

/// Names a row until the next restore. Later rows have higher ids.
pub(crate) type RowId = u64;

/// Decides which channel gets a row on a restore.
#[derive(Clone, Copy)]
pub(crate) enum Filing {
    /// The owner of its key, which is so many of its first columns. The rows must have been routed
    /// by that same key.
    ByKey(usize),
    /// The owner of this group.
    Under(KeyGroup),
}

/// Rows that are back in their store.
pub(crate) struct Restored {
    pub batch: Batch,
    pub ids: Range<RowId>,
}

pub(crate) struct RowStore {
    layout: Layout,
    filing: Filing,
    chunks: Vec<Chunk>,
    graves: Graves,
    next_id: RowId,
    /// Chunks from this id on are fresh: as they were appended, and not filed.
    first_fresh: RowId,
    live: usize,
    /// How many more bytes tidying may add to the next checkpoint. One chunk may overdraw it.
    allowance: isize,
}

impl RowStore {
    pub fn new(name: impl Into<String>, schema: SchemaRef, filing: Filing) -> Self {
        Self {
            layout: Layout { name: name.into(), schema },
            filing,
            chunks: Vec::new(),
            graves: Graves::default(),
            next_id: 0,
            first_fresh: 0,
            live: 0,
            allowance: 0,
        }
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.layout.schema
    }

    /// The number of rows that have not been released.
    pub fn len(&self) -> usize {
        self.live
    }

    /// The id that the next row will get.
    pub fn next_id(&self) -> RowId {
        self.next_id
    }

    /// Keeps rows with their times and ranks, but not their origins, and gives their ids.
    pub fn append(&mut self, batch: &Batch) -> Result<Range<RowId>> {
        self.tidy(SPARE_CHUNKS, SPARE_ROWS)?;
        self.push(batch)
    }

    /// Gives a row up. It can still be read until the next `append` or `snapshot`.
    pub fn release(&mut self, id: RowId) {
        let index = self.chunk_of(id);
        let chunk = &mut self.chunks[index];
        chunk.release(id);
        self.live -= 1;
        // At this pace, chunks are rewritten by the time that 40% of their rows are released.
        self.allowance += (chunk.row_bytes * 3 / 2) as isize;
    }

    /// Where a row lies, and its turn.
    pub fn locate(&self, id: RowId) -> (&RecordBatch, usize, Turn) {
        let chunk = &self.chunks[self.chunk_of(id)];
        let row = chunk.row_of(id);
        (&chunk.rows, row, (chunk.times[row], chunk.ranks[row]))
    }

    /// These rows, in this order. `None` gives a row of nulls, at `Time::MIN`.
    pub fn gather(&self, ids: impl IntoIterator<Item: Into<Option<RowId>>>) -> Result<Batch> {
        self.gather_columns(ids, 0..self.schema().fields().len())
    }

    /// Like [`Self::gather`], for only some columns.
    pub fn gather_columns(
        &self,
        ids: impl IntoIterator<Item: Into<Option<RowId>>>,
        columns: Range<usize>,
    ) -> Result<Batch> {
        const NULL_ROW: (usize, usize) = (0, 0);
        let (mut places, mut turns) = (Vec::new(), Vec::new());
        // The chunks that are needed, counted from 1, and the last one that was.
        let mut number_of = vec![0; self.chunks.len()];
        let (mut needed, mut last, mut has_nulls) = (Vec::new(), 0, false);
        for id in ids {
            let Some(id) = id.into() else {
                has_nulls = true;
                places.push(NULL_ROW);
                turns.push((Time::MIN, 0));
                continue;
            };
            if !self.chunks[last].span.contains(&id) {
                last = self.chunk_of(id);
            }
            let (chunk, row) = (&self.chunks[last], self.chunks[last].row_of(id));
            if number_of[last] == 0 {
                needed.push(&chunk.rows);
                number_of[last] = needed.len();
            }
            places.push((number_of[last], row));
            turns.push((chunk.times[row], chunk.ranks[row]));
        }
        let schema = self.schema().project(&Vec::from_iter(columns.clone()))?;
        let columns = columns.zip(schema.fields()).map(|(column, field)| {
            let null = new_null_array(field.data_type(), has_nulls.into());
            let sources = needed.iter().map(|rows| &**rows.column(column));
            interleave(&Vec::<&dyn Array>::from_iter([&*null].into_iter().chain(sources)), &places)
        });
        let columns = columns.collect::<Result<_, _>>()?;
        let rows = record_batch(schema.into(), columns, places.len())?;
        Ok(Batch::from(rows).at_turns(turns))
    }

    pub fn snapshot(&mut self) -> Result<Vec<Segment>> {
        self.tidy(0, 0)?;
        self.allowance = 0;
        let graves = self.graves.snapshot(&mut self.chunks, &self.layout)?;
        let rows = self.chunks.iter_mut().map(|chunk| chunk.seal(&self.layout));
        rows.chain(graves.into_iter().map(Ok)).collect()
    }

    /// Takes back the rows that it held in a checkpoint. Those of one key are in order.
    pub fn restore(&mut self, segments: &[RecordBatch]) -> Result<Vec<Restored>> {
        let mut restored = Vec::new();
        for (batch, groups) in self.layout.survivors(segments)? {
            let ids = self.push(&batch)?;
            let chunk = self.chunks.last_mut().expect("no batch of survivors is empty");
            if let Filing::ByKey(_) = self.filing {
                chunk.groups = groups;
            }
            chunk.file(self.filing)?;
            // Sealed, they are tidied at leisure.
            chunk.seal(&self.layout)?;
            restored.push(Restored { batch, ids });
        }
        (self.first_fresh, self.allowance) = (self.next_id, -1);
        Ok(restored)
    }

    /// Those same rows, for an owner that appends them anew.
    pub fn saved(&self, segments: &[RecordBatch]) -> Result<Vec<Batch>> {
        Ok(self.layout.survivors(segments)?.into_iter().map(|(batch, _)| batch).collect())
    }

    fn chunk_of(&self, id: RowId) -> usize {
        self.chunks.partition_point(|chunk| *chunk.span.start() <= id) - 1
    }

    fn push(&mut self, batch: &Batch) -> Result<Range<RowId>> {
        let ids = self.next_id..self.next_id + batch.len() as RowId;
        if !ids.is_empty() {
            self.chunks.push(Chunk::new(batch, ids.clone().collect())?);
        }
        (self.next_id, self.live) = (ids.end, self.live + batch.len());
        Ok(ids)
    }

    /// Does a slice of what is due, and puts up with so many fresh chunks and released rows.
    fn tidy(&mut self, spare_chunks: usize, spare_rows: usize) -> Result<()> {
        self.chunks.retain(|chunk| chunk.live > 0);
        let full = full_chunk(live_bytes(&self.chunks));
        let fresh = self.filed()..self.chunks.len();
        let mut copied = 0;
        if fresh.len() > spare_chunks || live_bytes(&self.chunks[fresh.clone()]) >= full {
            match fresh.len() {
                1 => self.chunks[fresh.start].file(self.filing)?,
                _ => copied = self.rewrite(fresh)?,
            }
            self.first_fresh = self.next_id;
        }
        while copied < SLICE_BYTES {
            let dead: usize = self.chunks.iter().map(Chunk::dead).sum();
            let is_wasteful = dead > self.live / 2 + spare_rows;
            let chunks = &self.chunks[..self.filed()];
            let tidying = Tidying { chunks, full, takes_sealed: self.allowance >= 0 };
            match tidying.fragments().or_else(|| is_wasteful.then(|| tidying.sparsest())?) {
                Some(run) => copied += self.rewrite(run)?,
                None => {
                    // What it saved up would be spent all at once.
                    self.allowance = self.allowance.min(0);
                    break;
                }
            }
        }
        Ok(())
    }

    /// How many chunks precede the fresh ones.
    fn filed(&self) -> usize {
        self.chunks.partition_point(|chunk| *chunk.span.start() < self.first_fresh)
    }

    /// Makes one filed chunk of some, and gives its size.
    fn rewrite(&mut self, run: Range<usize>) -> Result<usize> {
        let old = &self.chunks[run.clone()];
        self.allowance -= live_bytes(old.iter().filter(|chunk| chunk.is_sealed())) as isize;
        let mut new = Chunk::merge(&self.layout.schema, old)?;
        new.file(self.filing)?;
        let bytes = new.live_bytes();
        self.chunks.splice(run, [new]);
        Ok(bytes)
    }
}

fn live_bytes<'a>(chunks: impl IntoIterator<Item = &'a Chunk>) -> usize {
    chunks.into_iter().map(Chunk::live_bytes).sum()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{batch_of, config, integers, schema};

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn holds_what_was_appended_and_not_released(
            rounds in prop::collection::vec((0..20_i64, 1..5_u64, 0..4_u8), 1..150),
        ) {
            let new_store = || RowStore::new("rows", schema("v bigint"), Filing::ByKey(1));
            let (mut store, mut model, mut next) = (new_store(), BTreeMap::new(), 0);
            for (count, stride, chance) in rounds {
                let rows: Vec<_> = (next..next + count).map(|v| ((v, 0), vec![Some(v)])).collect();
                let ids = store.append(&batch_of(&schema("v bigint"), &rows)).unwrap();
                model.extend(ids.zip(next..));
                next += count;
                model.extract_if(.., |id, _| id % 7 == stride).for_each(|(id, _)| store.release(id));
                let segments = if chance == 0 { store.snapshot().unwrap() } else { continue };
                let segments: Vec<_> = segments.iter().map(|s| s.rows().clone()).collect();
                let saved = new_store().saved(&segments).unwrap();
                let expected: Vec<_> = model.values().map(|&v| vec![Some(v)]).collect();
                prop_assert_eq!(&Vec::from_iter(saved.iter().flat_map(integers)), &expected);
                prop_assert_eq!(integers(&store.gather(model.keys().copied()).unwrap()), expected);
            }
        }
    }

    #[test]
    fn a_checkpoint_adds_only_what_has_changed() {
        let mut store = RowStore::new("rows", schema("v bigint"), Filing::ByKey(1));
        let rows = |count| batch_of(&schema("v bigint"), &vec![((0, 0), vec![None]); count]);
        store.append(&rows(10_000)).unwrap();
        let large = store.snapshot().unwrap()[0].id();
        for id in 0..100 {
            store.append(&rows(1)).unwrap();
            store.release(id);
            let segments = store.snapshot().unwrap();
            assert_eq!(segments[0].id(), large);
            assert!(segments.len() < 10);
        }
    }
}
