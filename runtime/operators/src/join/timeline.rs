//! The rows of one key and side, in order.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use millrace_dataflow::{Rank, Time, Turn};

use crate::state::RowId;

/// Up to so many entries, making room among them costs less than a tree.
const FEW: usize = 1024;

/// A stored row. Entries sort by turn, and then in the order of their coming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(8))]
pub(super) struct Entry {
    pub time: Time,
    pub rank: Rank,
    pub id: RowId,
}

impl Entry {
    pub const FIRST: Self = Self::first_at(Time::MIN);
    pub const LAST: Self = Self::last_at((Time::MAX, Rank::MAX));

    /// A bound that no entry of this time precedes.
    pub const fn first_at(time: Time) -> Self {
        Self { time, rank: Rank::MIN, id: RowId::MIN }
    }

    /// A bound that no entry of this turn follows.
    pub const fn last_at((time, rank): Turn) -> Self {
        Self { time, rank, id: RowId::MAX }
    }
}

/// Most keys have one row, which then needs no allocation.
#[derive(Default)]
pub(super) enum Timeline {
    #[default]
    Empty,
    One(Entry),
    Few(VecDeque<Entry>),
    Many(BTreeSet<Entry>),
}

impl Timeline {
    pub fn len(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::One(_) => 1,
            Self::Few(entries) => entries.len(),
            Self::Many(entries) => entries.len(),
        }
    }

    pub fn insert(&mut self, entry: Entry) {
        match self {
            Self::Empty => *self = Self::One(entry),
            Self::One(other) => *self = Self::Few([entry.min(*other), entry.max(*other)].into()),
            Self::Few(entries) if entries.back() < Some(&entry) && entries.len() < FEW => {
                entries.push_back(entry);
            }
            Self::Few(entries) if entries.len() < FEW => {
                entries.insert(entries.partition_point(|other| *other < entry), entry);
            }
            Self::Few(entries) => *self = Self::Many(entries.drain(..).chain([entry]).collect()),
            Self::Many(entries) => drop(entries.insert(entry)),
        }
    }

    pub fn pop_first(&mut self) -> Option<Entry> {
        let first = match self {
            Self::Empty => None,
            Self::One(entry) => {
                let entry = *entry;
                *self = Self::Empty;
                return Some(entry);
            }
            Self::Few(entries) => entries.pop_front(),
            Self::Many(entries) => entries.pop_first(),
        };
        if self.len() == 1 {
            let last = self.range(Entry::FIRST..=Entry::LAST).next();
            *self = last.map_or(Self::Empty, Self::One);
        }
        first
    }

    pub fn range(&self, range: RangeInclusive<Entry>) -> impl DoubleEndedIterator<Item = Entry> {
        let (mut one, mut few, mut many) = Default::default();
        match self {
            Self::Empty => {}
            Self::One(entry) => one = range.contains(entry).then_some(entry),
            Self::Few(entries) => {
                let from = entries.partition_point(|entry| entry < range.start());
                few = entries.range(from..entries.partition_point(|entry| entry <= range.end()));
            }
            Self::Many(entries) => many = entries.range(range),
        }
        one.into_iter().chain(few).chain(many).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_in_order_at_every_size() {
        for count in [1, 2, 100, 2 * FEW as Time] {
            let mut timeline = Timeline::default();
            (0..count).for_each(|n| timeline.insert(Entry::first_at(n * 7919 % count)));
            let later = timeline.range(Entry::first_at(count / 2)..=Entry::LAST);
            assert!(later.map(|entry| entry.time).eq(count / 2..count));
            assert!(std::iter::from_fn(|| Some(timeline.pop_first()?.time)).eq(0..count));
        }
    }
}
