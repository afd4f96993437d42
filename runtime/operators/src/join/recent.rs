//! The right side's last rows of each key, in which left rows look for their partners.

use std::time::Duration;

use arrow::array::RecordBatch;
use millrace_dataflow::{Batch, Channel, Output, Result, Time, Turn, nanos};

use super::kept::{Kept, Reach};
use super::keys::Keys;
use super::pairing::Pairing;
use super::sweep::Sweep;
use super::timeline::Entry;
use super::{Join, LEFT, RIGHT};
use crate::state::Slot;

/// Which rows of a key are its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recency {
    /// So many.
    Rows(usize),
    /// Those that are at most so much older than the left row.
    Span(Duration),
}

/// Tells something of one stored row.
type RowTest<'a> = &'a dyn Fn(&RecordBatch, usize) -> bool;

pub(super) struct Recent {
    pub pairing: Pairing,
    pub recency: Recency,
    pub keys: Keys,
    pub kept: Kept,
    sweep: Option<Sweep>,
}

impl Recent {
    pub fn new(join: &Join, recency: Recency, rows_age: bool, channel: Channel) -> Result<Self> {
        let (pairing, keys) = (Pairing::new(join, channel)?, Keys::new(join)?);
        Ok(Self { pairing, recency, keys, kept: Kept::new(join, RIGHT, rows_age), sweep: None })
    }

    /// Starts on left rows. Each sees the right rows up to the turn that `sight` gives for its own.
    pub fn look_up(
        &mut self,
        rows: Batch,
        sight: impl Fn(Turn) -> Turn,
        is_delete: Option<RowTest>,
    ) -> Result<()> {
        let reach = |(row, slot): (usize, Option<Slot>)| {
            let (slot, turn) = (slot?, rows.turn(row));
            let last = Entry::last_at(sight(turn));
            let first = match self.recency {
                Recency::Span(span) => Entry::first_at(turn.0.saturating_sub(nanos(span))),
                Recency::Rows(count) => {
                    let seen = self.kept.find(Reach { slot, range: Entry::FIRST..=last });
                    seen.rev().take(count).last()?
                }
            };
            let is_deleted = is_delete.is_some_and(|is_delete| {
                let (rights, row, _) = self.kept.store.locate(first.id);
                is_delete(rights, row)
            });
            (!is_deleted).then_some(Reach { slot, range: first..=last })
        };
        let reaches = self.keys.find(&rows)?.into_iter().enumerate().map(reach).collect();
        self.sweep = Some(Sweep::new(LEFT, rows, reaches, self.pairing.join.sides[LEFT].is_outer));
        Ok(())
    }

    /// Gives the next pairs of the rows that it has started on, and says whether it had any left.
    pub fn give_pairs(&mut self, output: &mut Output) -> Result<bool> {
        self.sweep.take_if(|sweep| sweep.is_done());
        let Some(sweep) = &mut self.sweep else { return Ok(false) };
        let (_, batch) = sweep.step(&self.pairing, &self.kept, output)?;
        output.batches.push(batch);
        output.has_more = true;
        Ok(true)
    }

    /// Drops the rows that are too old for any left row from the time `earliest` on.
    pub fn drop_expired(&mut self, earliest: Time) {
        let horizon = match self.recency {
            _ if earliest == Time::MAX => Time::MAX,
            Recency::Span(span) => earliest.saturating_sub(nanos(span)),
            Recency::Rows(_) => return,
        };
        self.kept.drop_before(horizon, &mut self.keys);
    }
}
