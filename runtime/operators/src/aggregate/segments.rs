//! The open panes of one channel, as immutable segments of partial results.
//!
//! A checkpoint stores only the segments that are new since the last. Each is sorted by pane, so
//! closing a pane takes a prefix off and leaves the stored copy valid: a restore skips the same
//! prefix again by the watermark.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use millrace_dataflow::{Result, Segment};

use super::WindowedAggregation;
use super::merge::{merged, sorted};
use super::partials::panes;
use crate::grid::Pane;

/// Merging fewer at a time would copy each partial result more often.
const MERGE_AT: usize = 8;

pub(super) struct Segments {
    aggregation: Arc<WindowedAggregation>,
    /// That of partial results, with a name that tells these segments from the operator's others.
    stored: SchemaRef,
    oldest_first: Vec<OpenSegment>,
}

struct OpenSegment {
    whole: Segment,
    /// The suffix whose panes are still open.
    open: RecordBatch,
}

impl Segments {
    pub fn new(name: &str, aggregation: Arc<WindowedAggregation>) -> Self {
        let name = HashMap::from([("store".to_owned(), name.to_owned())]);
        let stored = (*aggregation.layout.stored).clone().with_metadata(name).into();
        Self { aggregation, stored, oldest_first: Vec::new() }
    }

    pub fn add(&mut self, partials: RecordBatch) -> Result<()> {
        self.seal(partials)?;
        let similar = similar_newest(self.oldest_first.iter().map(|s| s.open.num_rows()));
        if similar >= MERGE_AT {
            let newest = self.oldest_first.split_off(self.oldest_first.len() - similar);
            let newest: Vec<_> = newest.into_iter().map(|segment| segment.open).collect();
            self.seal(merged(&self.aggregation, &newest)?)?;
        }
        Ok(())
    }

    /// Removes the partial results of the first panes, as far as they are closed.
    pub fn take(&mut self, is_closed: impl Fn(Pane) -> bool) -> Vec<RecordBatch> {
        let mut closed = Vec::new();
        self.oldest_first.retain_mut(|OpenSegment { open, .. }| {
            let count = panes(open).partition_point(|&pane| is_closed(pane));
            if count > 0 {
                closed.push(open.slice(0, count));
                *open = open.slice(count, open.num_rows() - count);
            }
            open.num_rows() > 0
        });
        closed
    }

    /// The partial results of some panes.
    pub fn of_panes(&self, range: Range<Pane>) -> Vec<RecordBatch> {
        let slices = self.oldest_first.iter().filter_map(|OpenSegment { open, .. }| {
            let [from, to] = [range.start, range.end]
                .map(|edge| panes(open).partition_point(|&pane| pane < edge));
            (from < to).then(|| open.slice(from, to - from))
        });
        slices.collect()
    }

    /// The first pane that has any, from `pane` on.
    pub fn first_from(&self, pane: Pane) -> Option<Pane> {
        let all = self.oldest_first.iter().map(|segment| panes(&segment.open));
        all.filter_map(|panes| panes.get(panes.partition_point(|&other| other < pane)))
            .min()
            .copied()
    }

    pub fn snapshot(&self) -> Vec<Segment> {
        self.oldest_first.iter().map(|segment| segment.whole.clone()).collect()
    }

    /// Takes its own back, but for the panes that were closed before the checkpoint.
    pub fn restore(
        &mut self,
        segments: &[RecordBatch],
        is_closed: impl Fn(Pane) -> bool,
    ) -> Result<()> {
        for segment in segments {
            if segment.schema_ref().metadata() == self.stored.metadata() {
                let closed = panes(segment).partition_point(|&pane| is_closed(pane));
                self.add(segment.slice(closed, segment.num_rows() - closed))?;
            }
        }
        Ok(())
    }

    fn seal(&mut self, partials: RecordBatch) -> Result<()> {
        if partials.num_rows() > 0 {
            let open = RecordBatch::try_new(self.stored.clone(), sorted(partials)?.into_parts().1)?;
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
