//! The rows of one key and side, in order.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use millrace_dataflow::{Rank, Time, Turn};

use crate::state::RowId;

/// A stored row. Entries sort by turn, and then in the order of their coming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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

/// Most keys have one row, which then needs no tree.
#[derive(Default)]
pub(super) struct Timeline {
    first: Option<Entry>,
    rest: BTreeSet<Entry>,
}

impl Timeline {
    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    pub fn insert(&mut self, entry: Entry) {
        if let Some(first) = self.first {
            self.rest.insert(first.max(entry));
        }
        self.first = Some(self.first.map_or(entry, |first| first.min(entry)));
    }

    pub fn pop_first(&mut self) -> Option<Entry> {
        std::mem::replace(&mut self.first, self.rest.pop_first())
    }

    pub fn range(&self, range: RangeInclusive<Entry>) -> impl DoubleEndedIterator<Item = Entry> {
        let first = self.first.filter(|first| range.contains(first));
        first.into_iter().chain(self.rest.range(range).copied())
    }
}
