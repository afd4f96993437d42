//! What a source's channel has read since the last barrier.

use millrace_dataflow::{Fetch, Partition, Position};
use millrace_state::Span;

#[derive(Default)]
pub struct Trail {
    /// Each partition's position at that barrier, and how many records it has given since.
    partitions: Vec<(Position, u64)>,
    is_spoiled: bool,
}

impl Trail {
    pub fn starting_at(positions: &[Position]) -> Self {
        let partitions = positions.iter().map(|position| (position.clone(), 0)).collect();
        Self { partitions, is_spoiled: false }
    }

    pub fn note(&mut self, fetch: &Fetch) {
        for run in fetch.lane_of.chunk_by(|one, next| one == next) {
            self.partitions[fetch.lanes[run[0] as usize].partition].1 += run.len() as u64;
        }
    }

    /// Notes that reading these records again might give other rows.
    pub fn spoil(&mut self) {
        self.is_spoiled = true;
    }

    pub fn into_spans(self, partitions: &[Partition]) -> Option<Vec<Span>> {
        let read = partitions.iter().zip(self.partitions).filter(|(_, (_, records))| *records > 0);
        let spans = read.map(|(partition, (from, records))| Span {
            partition: partition.name.clone(),
            from,
            records,
        });
        (!self.is_spoiled).then(|| spans.collect())
    }
}
