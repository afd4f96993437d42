//! Chooses the chunks of a store that are worth rewriting as one.

use std::ops::Range;

use super::chunk::Chunk;

/// A store has about so many full chunks, so that rewriting one adds little to a checkpoint.
const SHARES: usize = 128;
const MIN_CHUNK_BYTES: usize = 64 << 10;
/// Copying more at once would hold up rows.
const MAX_CHUNK_BYTES: usize = 8 << 20;

/// The size of a full chunk, in a store whose live rows take `bytes`.
pub(super) fn full_chunk(bytes: usize) -> usize {
    (bytes / SHARES).clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES)
}

pub(super) struct Tidying<'a> {
    pub chunks: &'a [Chunk],
    pub full: usize,
    /// Whether chunks may be chosen that the next checkpoint would otherwise not write.
    pub takes_sealed: bool,
}

impl Tidying<'_> {
    /// The newest small neighbours. A chunk is merged with a newer one only once that rivals it, so
    /// a row is copied few times.
    pub fn fragments(&self) -> Option<Range<usize>> {
        let has_partner = |&newer: &usize| {
            let chunk = &self.chunks[newer];
            self.may_take(chunk) && self.joins(&self.chunks[newer - 1], chunk.live_bytes())
        };
        (1..self.chunks.len()).rev().find(has_partner).map(|newer| self.around(newer))
    }

    /// The chunk with the least share of live rows, if a third of it is released.
    pub fn sparsest(&self) -> Option<Range<usize>> {
        let is_sparse = |chunk: &Chunk| self.may_take(chunk) && 2 * chunk.dead() > chunk.live;
        let sparse = self.chunks.iter().enumerate().filter(|(_, chunk)| is_sparse(chunk));
        let (index, _) = sparse.min_by_key(|(_, chunk)| (chunk.live << 10) / chunk.ids.len())?;
        Some(self.around(index))
    }

    /// A chunk, and the neighbours that may as well be copied with it.
    fn around(&self, index: usize) -> Range<usize> {
        let (mut run, mut bytes) = (index..index + 1, self.chunks[index].live_bytes());
        loop {
            let joining = |at: &usize| self.chunks.get(*at).is_some_and(|c| self.joins(c, bytes));
            let mut neighbours = run.start.checked_sub(1).into_iter().chain([run.end]);
            let Some(next) = neighbours.find(joining) else { return run };
            bytes += self.chunks[next].live_bytes();
            run = run.start.min(next)..run.end.max(next + 1);
        }
    }

    fn joins(&self, chunk: &Chunk, run_bytes: usize) -> bool {
        let bytes = chunk.live_bytes();
        self.may_take(chunk) && bytes <= 2 * run_bytes && bytes + run_bytes <= self.full
    }

    fn may_take(&self, chunk: &Chunk) -> bool {
        self.takes_sealed || !chunk.is_sealed()
    }
}
