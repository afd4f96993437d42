//! Rows that an operator keeps, each until it releases it.
//!
//! They lie in immutable chunks, so a checkpoint stores only the new ones. A chunk that is mostly
//! released is rewritten, and small ones are merged; ids stay as they are.

use std::ops::Range;

use arrow::array::{Array, RecordBatch, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{BATCH_ROWS, Batch, KeyGroup, Result, Segment, Time, record_batch};

use super::chunk::{Chunk, survivors};

/// Larger chunks would make a manifest little shorter, and their rewriting hold up rows.
const MAX_CHUNK_ROWS: usize = 8 * BATCH_ROWS;
const MAX_CHUNK_BYTES: usize = 32 << 20;

/// So many chunks, or released rows, are never worth tidying between checkpoints.
const SPARE_CHUNKS: usize = 64;
const SPARE_ROWS: usize = 2 * BATCH_ROWS;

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

pub(crate) struct RowStore {
    /// Tells its segments from those of the operator's other stores.
    name: String,
    schema: SchemaRef,
    filing: Filing,
    chunks: Vec<Chunk>,
    next_id: RowId,
    live: usize,
    /// Since the last tidying, and the number of chunks that it left.
    released: usize,
    tidy_chunks: usize,
}

impl RowStore {
    pub fn new(name: impl Into<String>, schema: SchemaRef, filing: Filing) -> Self {
        let (name, chunks) = (name.into(), Vec::new());
        Self { name, schema, filing, chunks, next_id: 0, live: 0, released: 0, tidy_chunks: 0 }
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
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
        if self.chunks.len() > 2 * self.tidy_chunks + SPARE_CHUNKS
            || self.released > self.live + SPARE_ROWS
        {
            self.tidy()?;
        }
        let ids = self.next_id..self.next_id + batch.len() as RowId;
        if !ids.is_empty() {
            self.chunks.push(Chunk::new(batch, ids.clone().collect())?);
        }
        (self.next_id, self.live) = (ids.end, self.live + batch.len());
        Ok(ids)
    }

    /// Gives a row up. It can still be read until the next `append` or `snapshot`.
    pub fn release(&mut self, id: RowId) {
        let chunk = self.chunk_of(id);
        self.chunks[chunk].release(id);
        (self.live, self.released) = (self.live - 1, self.released + 1);
    }

    /// Where a row lies.
    pub fn locate(&self, id: RowId) -> (&RecordBatch, usize) {
        let chunk = &self.chunks[self.chunk_of(id)];
        (&chunk.rows, chunk.row_of(id))
    }

    /// These rows, in this order. `None` gives a row of nulls, at `Time::MIN`.
    pub fn gather(&self, ids: impl IntoIterator<Item: Into<Option<RowId>>>) -> Result<Batch> {
        self.gather_columns(ids, 0..self.schema.fields().len())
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
            if !self.chunks[last].spans(id) {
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
        let schema = self.schema.project(&Vec::from_iter(columns.clone()))?;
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
        self.tidy()?;
        let segments = self.chunks.iter_mut().map(|chunk| chunk.segments(&self.name, self.filing));
        Ok(segments.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The rows that it held in a checkpoint, to be appended anew. Those of one key are in order.
    pub fn saved(&self, segments: &[RecordBatch]) -> Result<Vec<Batch>> {
        survivors(&self.name, &self.schema, segments)
    }

    fn chunk_of(&self, id: RowId) -> usize {
        self.chunks.partition_point(|chunk| chunk.ids[0] <= id) - 1
    }

    /// A chunk is merged with newer ones only once they rival it, so a row is copied few times.
    fn tidy(&mut self) -> Result<()> {
        let mut older = std::mem::take(&mut self.chunks);
        older.retain(|chunk| chunk.live > 0);
        while let Some(newest) = older.pop() {
            let (mut rows, mut bytes, mut run) = (newest.live, newest.bytes, vec![newest]);
            while let Some(chunk) = older.pop_if(|chunk| {
                chunk.live <= 2 * rows
                    && chunk.live + rows <= MAX_CHUNK_ROWS
                    && chunk.bytes + bytes <= MAX_CHUNK_BYTES
            }) {
                (rows, bytes) = (rows + chunk.live, bytes + chunk.bytes);
                run.push(chunk);
            }
            if run.len() > 1 || run[0].is_sparse() {
                run.reverse();
                run = vec![Chunk::merge(&self.schema, &run)?];
            }
            self.chunks.extend(run);
        }
        self.chunks.reverse();
        (self.released, self.tidy_chunks) = (0, self.chunks.len());
        Ok(())
    }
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
