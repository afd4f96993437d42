//! Lets overlapping windows share their work.
//!
//! A block is a run of 2, 4, 8 or more panes that starts at a multiple of its length, merged once.
//! Any window of n panes is made of at most 2 log n blocks, so a day that slides by the minute
//! merges about ten parts and not 1,440. Blocks are never saved, as the panes can give them again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use millrace_dataflow::Result;

use super::WindowedAggregation;
use super::merge::{FEW_ROWS, coalesced, merged};
use super::partials::moved;
use super::segments::Segments;
use crate::grid::Pane;

pub(super) struct Blocks {
    aggregation: Arc<WindowedAggregation>,
    /// The shortest block. Only its first pane holds anything.
    stride: i64,
    longest: i64,
    /// By first pane and length.
    merged: BTreeMap<(Pane, i64), RecordBatch>,
}

impl Blocks {
    pub fn new(aggregation: Arc<WindowedAggregation>) -> Self {
        let stride = aggregation.grid.stride();
        Self { aggregation, stride, longest: stride, merged: BTreeMap::new() }
    }

    /// Parts that together hold all of `panes`, each as if it were of the first. Those of few rows
    /// are not sorted.
    pub fn cover(&mut self, panes: &Range<Pane>, segments: &Segments) -> Result<Vec<RecordBatch>> {
        let mut parts = segments.of_panes(panes.clone());
        if !are_few(&parts) {
            parts.clear();
            let mut start = panes.start;
            while start < panes.end {
                let mut length = self.stride;
                while start % (2 * length) == 0 && start + 2 * length <= panes.end {
                    length *= 2;
                }
                parts.extend(self.block(start, length, segments)?);
                start += length;
            }
        }
        parts.iter().map(|part| moved(part, |_| panes.start)).collect()
    }

    /// Forgets the blocks that hold a pane which has changed.
    pub fn invalidate(&mut self, pane: Pane) {
        let mut length = self.longest;
        while length > self.stride {
            self.merged.remove(&(pane - pane.rem_euclid(length), length));
            length /= 2;
        }
    }

    /// Forgets those that no window from the boundary `reached` on can use.
    pub fn expire(&mut self, reached: Pane) {
        while let Some(first) = self.merged.first_entry()
            && self.aggregation.grid.is_expired(first.key().0, reached)
        {
            first.remove();
        }
    }

    fn block(&mut self, start: Pane, length: i64, segments: &Segments) -> Result<Vec<RecordBatch>> {
        if let Some(known) = self.merged.get(&(start, length)) {
            return Ok(vec![known.clone()]);
        }
        let unmerged = segments.of_panes(start..start + length);
        if length == self.stride || are_few(&unmerged) {
            return Ok(unmerged);
        }
        let half = length / 2;
        let halves =
            [self.block(start, half, segments)?, self.block(start + half, half, segments)?];
        let parts = halves.iter().flatten().map(|part| moved(part, |_| start));
        let block = merged(
            &self.aggregation,
            &coalesced(&self.aggregation, parts.collect::<Result<_>>()?)?,
        )?;
        self.longest = self.longest.max(length);
        self.merged.insert((start, length), block.clone());
        Ok(vec![block])
    }
}

fn are_few(parts: &[RecordBatch]) -> bool {
    parts.iter().map(RecordBatch::num_rows).sum::<usize>() < FEW_ROWS
}
