//! The open panes of one channel, as immutable segments of partial results.
//!
//! A checkpoint stores only the segments that are new since the last. Each is sorted by pane, so
//! closing a pane takes a prefix off and leaves the stored copy valid: a restore skips the same
//! prefix again by the watermark.
//!
//! Runs of similar size are merged. Large ones are merged a piece at a time, at the pace at which
//! partial results come, so that rows never wait long and no checkpoint has much to write.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use millrace_dataflow::{Result, Segment};

use super::WindowedAggregation;
use super::merge::{end_of_range, merged, sorted, take_first, take_through};
use super::partials::panes;
use super::piece::{Piece, unabsorbed};
use crate::grid::Pane;

/// Merging fewer at a time would copy each partial result more often.
const MERGE_AT: usize = 8;

/// A full piece is one of so many shares of all partial results, within these bounds.
const SHARES: usize = 128;
const MIN_PIECE_ROWS: usize = 1 << 11;
const MAX_PIECE_ROWS: usize = 1 << 16;

/// How many partial results a large merge gives for each that comes.
const PACE: usize = 2;

/// Pieces that were merged together, in order.
type Run = Vec<Piece>;

pub(super) struct Segments {
    aggregation: Arc<WindowedAggregation>,
    /// Tells these segments from the operator's others.
    name: &'static str,
    /// Oldest first. During a large merge, only those that have come since it began.
    runs: Vec<Run>,
    merging: Option<LargeMerge>,
}

struct LargeMerge {
    /// The runs before those that it merges.
    older: Vec<Run>,
    inputs: Vec<Piece>,
    output: Run,
    /// How many more partial results it may give. One piece may overdraw it.
    allowance: isize,
}

impl Segments {
    pub fn new(name: &'static str, aggregation: Arc<WindowedAggregation>) -> Self {
        Self { aggregation, name, runs: Vec::new(), merging: None }
    }

    pub fn add(&mut self, partials: RecordBatch) -> Result<()> {
        let count = partials.num_rows();
        if count == 0 {
            return Ok(());
        }
        self.seal(sorted(partials)?)?;
        self.merge_newest()?;
        // What there was no time for since the last batch cannot wait any longer.
        while self.is_merge_due() {
            self.merge_piece()?;
        }
        self.merging.iter_mut().for_each(|merging| merging.allowance += (PACE * count) as isize);
        Ok(())
    }

    /// Whether a large merge is behind its pace.
    pub fn is_merge_due(&self) -> bool {
        self.merging.as_ref().is_some_and(|merging| merging.allowance > 0)
    }

    /// Takes a large merge one piece further, if that is due.
    pub fn merge_piece(&mut self) -> Result<()> {
        let full = self.full_piece();
        let Some(merging) = self.merging.as_mut().filter(|m| m.allowance > 0) else {
            return Ok(());
        };
        let (parts, names) = merging.next_inputs(full);
        if !parts.is_empty() {
            let partials = merged(&self.aggregation, &parts)?;
            merging.allowance -= partials.num_rows() as isize;
            merging.output.push(Piece::new(self.name, partials, &names)?);
        }
        if let Some(done) = self.merging.take_if(|merging| merging.inputs.is_empty()) {
            self.runs.splice(..0, done.older.into_iter().chain([done.output]));
        }
        Ok(())
    }

    /// Removes the partial results of the first panes, as far as they are closed.
    pub fn take(&mut self, is_closed: impl Fn(Pane) -> bool) -> Vec<RecordBatch> {
        let mut closed = Vec::new();
        let merging = self.merging.iter_mut();
        let merging =
            merging.flat_map(|m| m.older.iter_mut().chain([&mut m.output, &mut m.inputs]));
        for run in merging.chain(&mut self.runs) {
            run.retain_mut(|Piece { open, .. }| {
                closed.extend(take_closed(open, &is_closed));
                open.num_rows() > 0
            });
        }
        self.runs.retain(|run| !run.is_empty());
        closed
    }

    /// The partial results of some panes.
    pub fn of_panes(&self, range: Range<Pane>) -> Vec<RecordBatch> {
        let slices = self.pieces().filter_map(|Piece { open, .. }| {
            let [from, to] = [range.start, range.end]
                .map(|edge| panes(open).partition_point(|&pane| pane < edge));
            (from < to).then(|| open.slice(from, to - from))
        });
        slices.collect()
    }

    /// The first pane that has any, from `pane` on.
    pub fn first_from(&self, pane: Pane) -> Option<Pane> {
        let all = self.pieces().map(|piece| panes(&piece.open));
        all.filter_map(|panes| panes.get(panes.partition_point(|&other| other < pane)))
            .min()
            .copied()
    }

    pub fn snapshot(&self) -> Vec<Segment> {
        self.pieces().map(|piece| piece.whole.clone()).collect()
    }

    /// Takes its own back, but for the panes that were closed before the checkpoint.
    pub fn restore(
        &mut self,
        segments: &[RecordBatch],
        is_closed: impl Fn(Pane) -> bool,
    ) -> Result<()> {
        unabsorbed(self.name, segments).into_iter().try_for_each(|mut partials| {
            take_closed(&mut partials, &is_closed);
            self.seal(partials)
        })
    }

    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        let merging =
            self.merging.iter().flat_map(|m| m.older.iter().chain([&m.output, &m.inputs]));
        merging.chain(&self.runs).flatten()
    }

    fn seal(&mut self, partials: RecordBatch) -> Result<()> {
        if partials.num_rows() > 0 {
            self.runs.push(vec![Piece::new(self.name, partials, &[])?]);
        }
        Ok(())
    }

    /// Merges the newest runs if they are worth it: at once if they fit into one piece.
    fn merge_newest(&mut self) -> Result<()> {
        let full = self.full_piece();
        let similar = similar_newest(self.runs.iter().map(rows));
        let sums = self.runs.iter().rev().take(similar).scan(0, |sum, run| {
            *sum += rows(run);
            Some(*sum)
        });
        let small = sums.take_while(|&sum| sum <= full).count();
        if small >= MERGE_AT {
            let newest = self.runs.drain(self.runs.len() - small..).flatten();
            let newest = Vec::from_iter(newest.map(|piece| piece.open));
            self.seal(merged(&self.aggregation, &newest)?)?;
        } else if similar >= MERGE_AT && self.merging.is_none() {
            let inputs = self.runs.drain(self.runs.len() - similar..).flatten().collect();
            let older = std::mem::take(&mut self.runs);
            self.merging = Some(LargeMerge { older, inputs, output: Vec::new(), allowance: 0 });
        }
        Ok(())
    }

    fn full_piece(&self) -> usize {
        (rows(self.pieces()) / SHARES).clamp(MIN_PIECE_ROWS, MAX_PIECE_ROWS)
    }
}

impl LargeMerge {
    /// Takes about so many rows off its inputs, and names those of them that have more.
    fn next_inputs(&mut self, wanted: usize) -> (Vec<RecordBatch>, Vec<String>) {
        let mut rest = Vec::from_iter(self.inputs.iter().map(|piece| piece.open.clone()));
        let (mut last, mut count) = (None, 0);
        while 4 * count < 3 * wanted
            && let Some(end) = end_of_range(&rest, wanted - count)
        {
            let taken = rest.iter_mut().filter_map(|part| take_through(part, end));
            count += taken.map(|part| part.num_rows()).sum::<usize>();
            rest.retain(|part| part.num_rows() > 0);
            last = Some(end);
        }
        let (mut parts, mut names) = (Vec::new(), Vec::new());
        self.inputs.retain_mut(|Piece { open, name, .. }| {
            let taken = last.and_then(|last| take_through(open, last));
            names.extend((taken.is_some() && open.num_rows() > 0).then(|| name.clone()));
            parts.extend(taken);
            open.num_rows() > 0
        });
        (parts, names)
    }
}

fn rows<'a>(pieces: impl IntoIterator<Item = &'a Piece>) -> usize {
    pieces.into_iter().map(|piece| piece.open.num_rows()).sum()
}

fn take_closed(
    partials: &mut RecordBatch,
    is_closed: impl Fn(Pane) -> bool,
) -> Option<RecordBatch> {
    let count = panes(partials).partition_point(|&pane| is_closed(pane));
    take_first(partials, count)
}

/// How many of the newest runs are worth merging: none of them dwarfs all that follow it.
fn similar_newest(sizes_oldest_first: impl DoubleEndedIterator<Item = usize>) -> usize {
    let mut newer = 0;
    let is_similar = |&size: &usize| {
        let similar = newer == 0 || size <= 2 * newer;
        newer += size;
        similar
    };
    sizes_oldest_first.rev().take_while(is_similar).count()
}
