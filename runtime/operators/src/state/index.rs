//! Finds slots by the hashes of their keys.
//!
//! It is many tables, which double at different moments, so that none holds up rows for long. Each
//! keeps enough of a hash to double without reading a key.

use hashbrown::hash_table::{Entry, HashTable};

use super::Slot;

const TABLES: usize = 256;

/// The lower half of a hash. The upper half chooses the table.
type Tag = u32;

pub(super) struct SlotIndex(Box<[HashTable<(Tag, Slot)>; TABLES]>);

impl SlotIndex {
    pub fn new() -> Self {
        Self(Box::new(std::array::from_fn(|_| HashTable::new())))
    }

    pub fn reserve(&mut self, keys: usize) {
        self.0.iter_mut().for_each(|table| table.reserve(keys / TABLES, |&(tag, _)| spread(tag)));
    }

    pub fn find(&self, hash: u64, is_same: impl Fn(Slot) -> bool) -> Option<Slot> {
        let (table, tag) = split(hash);
        let found = self.0[table].find(spread(tag), |&(other, slot)| other == tag && is_same(slot));
        found.map(|&(_, slot)| slot)
    }

    /// The slot of a key, which is `vacant` if the key is new.
    pub fn find_or_insert(
        &mut self,
        hash: u64,
        is_same: impl Fn(Slot) -> bool,
        vacant: Slot,
    ) -> Slot {
        let (table, tag) = split(hash);
        let is_same = |&(other, slot): &(Tag, Slot)| other == tag && is_same(slot);
        match self.0[table].entry(spread(tag), is_same, |&(tag, _)| spread(tag)) {
            Entry::Occupied(found) => found.get().1,
            Entry::Vacant(vacancy) => vacancy.insert((tag, vacant)).get().1,
        }
    }

    pub fn remove(&mut self, hash: u64, slot: Slot) {
        let (table, tag) = split(hash);
        let found = self.0[table].find_entry(spread(tag), |&(_, other)| other == slot);
        found.expect("it is indexed").remove();
    }
}

fn split(hash: u64) -> (usize, Tag) {
    ((hash >> Tag::BITS) as usize % TABLES, hash as Tag)
}

/// A table reads both ends of a hash.
fn spread(tag: Tag) -> u64 {
    u64::from(tag) << Tag::BITS | u64::from(tag)
}
