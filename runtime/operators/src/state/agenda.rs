//! The times at which keys need attention.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use millrace_dataflow::Time;

use super::Slot;

/// Most times come in order, and so need no heap.
#[derive(Default)]
pub(crate) struct Agenda {
    in_order: VecDeque<(Time, Slot)>,
    others: BinaryHeap<Reverse<(Time, Slot)>>,
}

impl Agenda {
    pub fn push(&mut self, time: Time, slot: Slot) {
        if self.in_order.back().is_none_or(|&(last, _)| last <= time) {
            self.in_order.push_back((time, slot));
        } else {
            self.others.push(Reverse((time, slot)));
        }
    }

    /// Removes the earliest entry, if it is before `limit`.
    pub fn pop_before(&mut self, limit: Time) -> Option<(Time, Slot)> {
        let other = self.others.peek().map(|next| next.0.0).filter(|&time| time < limit);
        let next = self.in_order.pop_front_if(|(time, _)| *time < other.unwrap_or(limit));
        next.or_else(|| other.and_then(|_| Some(self.others.pop()?.0)))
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
}
