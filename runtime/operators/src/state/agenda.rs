//! The times at which keys need attention.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use millrace_dataflow::Time;

use super::Slot;

/// No list grows beyond this, as doubling a long one would hold up rows.
const RUN: usize = 1 << 14;

type Entry = (Time, Slot);

/// Most times come in order, and so need no heap.
#[derive(Default)]
pub(crate) struct Agenda {
    in_order: VecDeque<Entry>,
    others: BinaryHeap<Reverse<Entry>>,
    /// What those two held whenever they were full, in the order of time. None is empty.
    runs: BinaryHeap<Reverse<VecDeque<Entry>>>,
}

impl Agenda {
    pub fn push(&mut self, time: Time, slot: Slot) {
        if self.in_order.back().is_none_or(|&(last, _)| last <= time) {
            self.in_order.push_back((time, slot));
        } else {
            self.others.push(Reverse((time, slot)));
        }
        if self.in_order.len() == RUN {
            self.runs.push(Reverse(std::mem::take(&mut self.in_order)));
        } else if self.others.len() == RUN {
            let mut run = Vec::from_iter(self.others.drain().map(|Reverse(entry)| entry));
            run.sort_unstable_by_key(|&(time, _)| time);
            self.runs.push(Reverse(run.into()));
        }
    }

    /// Removes the earliest entry, if it is before `limit`.
    pub fn pop_before(&mut self, limit: Time) -> Option<Entry> {
        let [of_runs, in_order, other] = [
            self.runs.peek().map(|Reverse(run)| &run[0]),
            self.in_order.front(),
            self.others.peek().map(|Reverse(entry)| entry),
        ]
        .map(|first| first.map_or(limit, |&(time, _)| time));
        if of_runs.min(in_order).min(other) >= limit {
            None
        } else if of_runs <= in_order.min(other) {
            let mut run = self.runs.peek_mut()?;
            if run.0.len() == 1 { PeekMut::pop(run).0.pop_front() } else { run.0.pop_front() }
        } else if in_order <= other {
            self.in_order.pop_front()
        } else {
            self.others.pop().map(|Reverse(entry)| entry)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_leave_in_order_and_not_before_their_time() {
        let mut agenda = Agenda::default();
        [5, 7, 3, 7, 6, 9, 8].into_iter().for_each(|time| agenda.push(time, 0));
        let mut due =
            |limit| Vec::from_iter(std::iter::from_fn(|| Some(agenda.pop_before(limit)?.0)));
        assert_eq!([due(3), due(8), due(99)], [vec![], vec![3, 5, 6, 7, 7], vec![8, 9]]);
    }

    #[test]
    fn many_entries_leave_in_order() {
        let (mut agenda, count) = (Agenda::default(), 3 * RUN as Time);
        let mut times = Vec::from_iter((0..count).chain((0..count).map(|n| n * 7919 % count)));
        times.iter().for_each(|&time| agenda.push(time, 0));
        times.sort_unstable();
        assert!(std::iter::from_fn(|| Some(agenda.pop_before(count)?.0)).eq(times));
    }
}
