//! Joins rows that are near each other in time. A pair is given as soon as its second row comes.

use std::time::Duration;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::not;
use millrace_dataflow::{Batch, Channel, Inlet, Operator, OperatorFactory, Output, Rank, Result};
use millrace_dataflow::{Segment, Time, nanos};

use super::kept::{Kept, Reach};
use super::keys::Keys;
use super::pairing::{Pair, Pairing};
use super::sweep::Sweep;
use super::timeline::Entry;
use super::unmatched::Unmatched;
use super::{Join, LEFT, RIGHT, opposite};
use crate::state::Slot;

/// The operation `join` with `within`.
pub struct WithinJoin {
    /// The sides, and which of their rows match.
    pub join: Join,
    /// How far apart two rows may be. If there is no limit, no row is late.
    pub span: Option<Duration>,
}

impl OperatorFactory for WithinJoin {
    fn open(&self, channel: Channel) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Joining {
            pairing: Pairing::new(&self.join, channel)?,
            span: self.span.map(nanos),
            keys: Keys::new(&self.join)?,
            kept: [LEFT, RIGHT].map(|side| Kept::new(&self.join, side, self.span.is_some())),
            unmatched: [LEFT, RIGHT].map(|side| Unmatched::new(&self.join, side)),
            has_ended: [false; 2],
            arrival: None,
            next_rank: 0,
            watermark: Time::MIN,
        }))
    }
}

struct Joining {
    pairing: Pairing,
    span: Option<i64>,
    keys: Keys,
    kept: [Kept; 2],
    unmatched: [Unmatched; 2],
    has_ended: [bool; 2],
    arrival: Option<Arrival>,
    /// Kept rows are numbered by their ranks, which unlike ids outlast a restore.
    next_rank: Rank,
    watermark: Time,
}

/// Rows that have come, and still look for partners.
struct Arrival {
    sweep: Sweep,
    /// The keys that they hold, if they are to be kept afterwards.
    slots: Option<Vec<Slot>>,
}

impl Joining {
    fn is_outer(&self, side: Inlet) -> bool {
        self.pairing.join.sides[side].is_outer
    }

    fn reach(&self, slot: Slot, time: Time) -> Reach {
        let Some(span) = self.span else { return Reach::all(slot) };
        let last = Entry::last_at((time.saturating_add(span), Rank::MAX));
        Reach { slot, range: Entry::first_at(time.saturating_sub(span))..=last }
    }

    /// The time before which the rows of a side can get no more partners.
    fn horizon(&self, side: Inlet) -> Time {
        if self.has_ended[opposite(side)] || self.watermark == Time::MAX {
            return Time::MAX;
        }
        self.span.map_or(Time::MIN, |span| self.watermark.saturating_sub(span))
    }

    fn arrive(&mut self, side: Inlet, rows: Batch) -> Result<Arrival> {
        let is_kept = self.horizon(side) < Time::MAX;
        let slots = is_kept.then(|| self.keys.hold(&rows)).transpose()?;
        let found = match &slots {
            Some(slots) => slots.iter().copied().map(Some).collect(),
            None => self.keys.find(&rows)?,
        };
        let reach = |(row, slot): (usize, Option<Slot>)| Some(self.reach(slot?, rows.turn(row).0));
        let reaches = found.into_iter().enumerate().map(reach).collect();
        let sweep = Sweep::new(side, rows, reaches, self.is_outer(side) && !is_kept);
        Ok(Arrival { sweep, slots })
    }

    fn give_pairs(&mut self, mut arrival: Arrival, output: &mut Output) -> Result<()> {
        let other = opposite(arrival.sweep.side);
        let (pairs, batch) = arrival.sweep.step(&self.pairing, &self.kept[other], output)?;
        let partners = pairs.iter().filter_map(|pair| pair.partner.as_ref());
        partners.for_each(|partner| self.unmatched[other].remove(partner));
        let later = |(row, pair): (usize, &Pair)| {
            batch.turn(row).0.max(pair.partner.map_or(Time::MIN, |partner| partner.time))
        };
        let times = batch.times.as_ref().map(|_| pairs.iter().enumerate().map(later).collect());
        output.batches.push(Batch { times, ..batch });

        if !arrival.sweep.is_done() {
            (self.arrival, output.has_more) = (Some(arrival), true);
            return Ok(());
        }
        arrival.slots.map_or(Ok(()), |slots| self.keep(arrival.sweep, &slots))
    }

    fn keep(&mut self, Sweep { side, mut rows, matches, .. }: Sweep, slots: &[Slot]) -> Result<()> {
        rows.ranks = Some((self.next_rank..self.next_rank + rows.len() as Rank).collect());
        self.next_rank += rows.len() as Rank;
        let entries = self.kept[side].insert(&rows, slots)?;
        if self.is_outer(side) {
            let is_unmatched = BooleanArray::from_iter(matches.iter().map(|&count| count == 0));
            self.unmatched[side].add(&rows, &entries, &is_unmatched)?;
        }
        Ok(())
    }

    fn restore_side(&mut self, side: Inlet, segments: &[RecordBatch]) -> Result<()> {
        let highest = self.kept[side].restore(segments, &mut self.keys)?;
        self.next_rank = self.next_rank.max(highest.map_or(0, |rank| rank + 1));
        self.unmatched[side].restore(segments, &self.keys, &self.kept[side])
    }
}

impl Operator for Joining {
    fn process(&mut self, side: Inlet, mut batch: Batch, output: &mut Output) -> Result<()> {
        if self.span.is_some() {
            batch = self.pairing.join.sides[side].order.on_time(batch, self.watermark, output)?;
        }
        // Which row of a pair comes second is a race, so nothing of it may show.
        let batch = Batch { ranks: None, origins: None, ..batch };
        let can_match = self.keys.are_whole(&batch);
        if self.is_outer(side) {
            output.batches.push(self.pairing.alone(side, &batch.filter(&not(&can_match)?)?)?);
        }
        let arrival = self.arrive(side, batch.filter(&can_match)?)?;
        self.give_pairs(arrival, output)
    }

    fn advance(&mut self, watermark: Time, output: &mut Output) -> Result<()> {
        self.watermark = watermark;
        if let Some(arrival) = self.arrival.take() {
            return self.give_pairs(arrival, output);
        }
        for side in [LEFT, RIGHT] {
            let horizon = self.horizon(side);
            let unmatched = self.unmatched[side].pop_before(horizon);
            if unmatched.is_empty() {
                self.kept[side].drop_before(horizon, &mut self.keys);
            } else {
                let rows = Batch { ranks: None, ..self.kept[side].store.gather(unmatched)? };
                output.batches.push(self.pairing.alone(side, &rows)?);
                output.has_more = true;
            }
        }
        Ok(())
    }

    fn end_inlet(&mut self, side: Inlet, output: &mut Output) -> Result<()> {
        self.has_ended[side] = true;
        self.advance(self.watermark, output)
    }

    fn output_watermark(&self, input: Time) -> Time {
        self.unmatched.iter().filter_map(Unmatched::first_time).fold(input, Time::min)
    }

    fn checkpoint(&mut self, _: &mut Output) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for (kept, unmatched) in self.kept.iter_mut().zip(&mut self.unmatched) {
            segments.extend([kept.store.snapshot()?, unmatched.snapshot()?].concat());
        }
        Ok(segments)
    }

    fn restore(&mut self, watermark: Time, segments: Vec<RecordBatch>) -> Result<()> {
        self.watermark = watermark;
        [LEFT, RIGHT].into_iter().try_for_each(|side| self.restore_side(side, &segments))
    }
}
