//! How far the partitions of a source's channel have run ahead of the slowest that they meet.
//!
//! A lead counts rows, not time: rows are what the next steps must keep, and a span that suits one
//! job's data would be too long or too short for another's.

use std::collections::VecDeque;

use millrace_dataflow::{BATCH_ROWS, Time};

/// For all partitions of a channel. Enough to read on while news of the others is under way.
const MAX_ROWS: usize = 32 * BATCH_ROWS;

pub struct Leads(Vec<Lead>);

#[derive(Clone, Default)]
struct Lead {
    /// The partition's watermark after each read, and the rows of that read.
    reads: VecDeque<(Time, usize)>,
    rows: usize,
    is_held: bool,
}

impl Leads {
    pub fn new(partitions: usize) -> Self {
        Self(vec![Lead::default(); partitions])
    }

    /// Notes rows that have brought a partition to `watermark`.
    pub fn note(&mut self, partition: usize, watermark: Time, rows: usize) {
        self.0[partition].reads.push_back((watermark, rows));
        self.0[partition].rows += rows;
    }

    /// Gives the partitions that are to be held from now on, or no longer.
    pub fn review(&mut self, slowest: Time) -> Vec<(usize, bool)> {
        let share = MAX_ROWS / self.0.len().max(1);
        let mut changes = Vec::new();
        for (partition, lead) in self.0.iter_mut().enumerate() {
            // Once a partition can promise nothing, its rows hold up the others and not the reverse.
            if lead.reads.back().is_some_and(|(reached, _)| *reached == Time::MIN) {
                (lead.reads, lead.rows) = (VecDeque::new(), 0);
            }
            while let Some((_, rows)) = lead.reads.pop_front_if(|(reached, _)| *reached <= slowest)
            {
                lead.rows -= rows;
            }
            // Holding a partition has a price, so one that is held stays so for a while.
            let is_held = lead.rows > if lead.is_held { share / 2 } else { share };
            if is_held != std::mem::replace(&mut lead.is_held, is_held) {
                changes.push((partition, is_held));
            }
        }
        changes
    }

    pub fn is_held(&self, partition: usize) -> bool {
        self.0[partition].is_held
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_partition_far_ahead_is_held_and_only_until_the_slowest_nears_it() {
        let mut leads = Leads::new(2);
        leads.note(0, 10, MAX_ROWS);
        [20, 30, 40].into_iter().for_each(|watermark| leads.note(1, watermark, MAX_ROWS / 4));
        assert_eq!(leads.review(10), [(1, true)]);
        assert_eq!(leads.review(20), []);
        assert_eq!(leads.review(30), [(1, false)]);
    }
}
