//! Finds the partners of a batch of rows, in steps, as a hot key may give each row very many.

use millrace_dataflow::{BATCH_ROWS, Batch, Inlet, Output, Result, rank_of_element};

use super::kept::{Kept, Reach};
use super::pairing::{Pair, Pairing};

/// The other side's rows must stay as they are until it is done.
pub(super) struct Sweep {
    pub side: Inlet,
    pub rows: Batch,
    /// How many partners each row has had so far.
    pub matches: Vec<u32>,
    /// The candidates that each row has left.
    reaches: Vec<Option<Reach>>,
    next_row: usize,
    /// Whether a row without a partner is given in its place among the pairs.
    gives_unmatched: bool,
}

impl Sweep {
    pub fn new(
        side: Inlet,
        rows: Batch,
        reaches: Vec<Option<Reach>>,
        gives_unmatched: bool,
    ) -> Self {
        Self { side, matches: vec![0; rows.len()], rows, reaches, next_row: 0, gives_unmatched }
    }

    pub fn is_done(&self) -> bool {
        self.next_row == self.rows.len()
    }

    /// The next pairs and their columns, in the order of the rows, and of each row's partners.
    pub fn step(
        &mut self,
        pairing: &Pairing,
        others: &Kept,
        output: &mut Output,
    ) -> Result<(Vec<Pair>, Batch)> {
        let first_row = self.next_row;
        let mut ordinal = self.matches.get(first_row).copied().unwrap_or(0);
        let candidates = self.next_candidates(others);
        let mut pairs = pairing.matching(self.side, &self.rows, others, candidates, output)?;
        pairs.iter().for_each(|pair| self.matches[pair.row as usize] += 1);
        if self.gives_unmatched {
            let unmatched = (first_row..self.next_row).filter(|&row| self.matches[row] == 0);
            pairs.extend(unmatched.map(|row| Pair { row: row as u32, partner: None }));
            pairs.sort_by_key(|pair| pair.row);
        }

        let mut batch = pairing.paired(self.side, &self.rows, others, &pairs)?;
        let mut last_row = first_row as u32;
        let mut rank = |pair: &Pair| {
            let is_same_row = std::mem::replace(&mut last_row, pair.row) == pair.row;
            ordinal = if is_same_row { ordinal + 1 } else { 1 };
            rank_of_element(self.rows.turn(pair.row as usize).1, ordinal - 1)
        };
        batch.ranks = batch.ranks.map(|_| pairs.iter().map(&mut rank).collect());
        Ok((pairs, batch))
    }

    fn next_candidates(&mut self, others: &Kept) -> Vec<Pair> {
        let mut candidates = Vec::new();
        while !self.is_done() {
            if let Some(reach) = &mut self.reaches[self.next_row] {
                for partner in others.find(reach.clone()) {
                    if candidates.len() == BATCH_ROWS {
                        reach.range = partner..=*reach.range.end();
                        return candidates;
                    }
                    candidates.push(Pair { row: self.next_row as u32, partner: Some(partner) });
                }
            }
            self.next_row += 1;
        }
        candidates
    }
}
