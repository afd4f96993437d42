//! The open windows of one channel, as immutable segments of partial results.
//!
//! A checkpoint stores only the segments that are new since the last. Each is sorted by window, so
//! closing a window takes a prefix off and leaves the stored copy valid: a restore skips the same
//! prefix again by the watermark.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use millrace_dataflow::{Result, Segment, Time};

use super::WindowedAggregation;
use super::merge::{merge, sorted};
use super::partials::window_starts;

/// Merging fewer at a time would copy each partial result more often.
const MERGE_AT: usize = 8;

pub(super) struct Segments {
    aggregation: Arc<WindowedAggregation>,
    oldest_first: Vec<OpenSegment>,
}

struct OpenSegment {
    whole: Segment,
    /// The suffix whose windows are still open.
    open: RecordBatch,
}

impl Segments {
    pub fn new(aggregation: Arc<WindowedAggregation>) -> Self {
        Self { aggregation, oldest_first: Vec::new() }
    }

    pub fn add(&mut self, partials: RecordBatch) -> Result<()> {
        self.seal(partials)?;
        let similar = similar_newest(self.oldest_first.iter().map(|s| s.open.num_rows()));
        if similar >= MERGE_AT {
            let newest = self.oldest_first.split_off(self.oldest_first.len() - similar);
            let newest: Vec<_> = newest.into_iter().map(|segment| segment.open).collect();
            let merged =
                merge(&self.aggregation, &newest).map(|groups| sorted(groups?.into_partials()?));
            let merged = merged.collect::<Result<Vec<_>>>()?;
            self.seal(concat_batches(&self.aggregation.layout.stored, &merged)?)?;
        }
        Ok(())
    }

    /// Removes the partial results of the windows that `watermark` closes.
    pub fn take_closed(&mut self, watermark: Time) -> Vec<RecordBatch> {
        let mut closed = Vec::new();
        self.oldest_first.retain_mut(|OpenSegment { open, .. }| {
            let is_closed = |&start: &Time| self.aggregation.is_closed(start, watermark);
            let count = window_starts(open).partition_point(is_closed);
            if count > 0 {
                closed.push(open.slice(0, count));
                *open = open.slice(count, open.num_rows() - count);
            }
            open.num_rows() > 0
        });
        closed
    }

    pub fn snapshot(&self) -> Vec<Segment> {
        self.oldest_first.iter().map(|segment| segment.whole.clone()).collect()
    }

    fn seal(&mut self, partials: RecordBatch) -> Result<()> {
        if partials.num_rows() > 0 {
            let open = sorted(partials)?;
            self.oldest_first.push(OpenSegment { whole: Segment::new(open.clone()), open });
        }
        Ok(())
    }
}

/// How many of the newest segments are worth merging: none of them dwarfs all that follow it.
fn similar_newest(sizes_oldest_first: impl DoubleEndedIterator<Item = usize>) -> usize {
    let mut newer = 0;
    let is_similar = |&size: &usize| {
        let similar = newer == 0 || size <= 2 * newer;
        newer += size;
        similar
    };
    sizes_oldest_first.rev().take_while(is_similar).count()
}
