//! A value for each key.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};
use millrace_dataflow::Result;

use super::Paged;
use super::index::SlotIndex;

/// With its length, such a key takes no more room than a pointer to a longer one.
const SHORT_KEY_BYTES: usize = 22;

/// Names a key until it is removed, and may then name another.
pub(crate) type Slot = u32;

/// Null is a key like any other. A key of no columns is the same for all rows.
pub(crate) struct Keyed<V> {
    converter: RowConverter,
    index: SlotIndex,
    hasher: foldhash::fast::RandomState,
    entries: Paged<Option<Occupant<V>>>,
    vacant: Vec<Slot>,
}

struct Occupant<V> {
    key: Key,
    value: V,
}

enum Key {
    Short(u8, [u8; SHORT_KEY_BYTES]),
    Long(Box<[u8]>),
}

impl Key {
    fn new(bytes: &[u8]) -> Self {
        let mut short = [0; SHORT_KEY_BYTES];
        let Some(start) = short.get_mut(..bytes.len()) else { return Self::Long(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Short(bytes.len() as u8, short)
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(len, bytes) => &bytes[..usize::from(*len)],
            Self::Long(bytes) => bytes,
        }
    }
}

impl<V> Keyed<V> {
    pub fn new(key: &[FieldRef]) -> Result<Self> {
        let fields = key.iter().map(|field| SortField::new(field.data_type().clone()));
        Ok(Self {
            converter: RowConverter::new(fields.collect())?,
            index: SlotIndex::new(),
            hasher: Default::default(),
            entries: Paged::default(),
            vacant: Vec::new(),
        })
    }

    /// Makes room for so many more keys.
    pub fn reserve(&mut self, keys: usize) {
        self.index.reserve(keys);
    }

    /// The slot of each of `len` rows of `key`. A new key gets the default value.
    pub fn slots(&mut self, key: &[ArrayRef], len: usize) -> Result<Vec<Slot>>
    where
        V: Default,
    {
        let Self { converter, index, hasher, entries, vacant } = self;
        each_key(converter, key, len, |key| {
            let holds_key = |slot| occupant(entries, slot).key.bytes() == key;
            let next = vacant.last().copied().unwrap_or(entries.len() as Slot);
            let slot = index.find_or_insert(hasher.hash_one(key), holds_key, next);
            if slot == next {
                let occupant = Some(Occupant { key: Key::new(key), value: V::default() });
                match vacant.pop() {
                    Some(slot) => entries[slot as usize] = occupant,
                    None => entries.push(occupant),
                }
            }
            slot
        })
    }

    /// Like [`Self::slots`], but adds no key.
    pub fn find(&self, key: &[ArrayRef], len: usize) -> Result<Vec<Option<Slot>>> {
        each_key(&self.converter, key, len, |key| {
            let holds_key = |slot| occupant(&self.entries, slot).key.bytes() == key;
            self.index.find(self.hasher.hash_one(key), holds_key)
        })
    }

    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut V> {
        Some(&mut self.entries.get_mut(slot as usize)?.as_mut()?.value)
    }

    pub fn remove(&mut self, slot: Slot) -> V {
        let Occupant { key, value } = self.entries[slot as usize].take().expect("in use");
        self.index.remove(self.hasher.hash_one(key.bytes()), slot);
        self.vacant.push(slot);
        if self.vacant.len() == self.entries.len() {
            self.entries = Paged::default();
            self.vacant.clear();
        }
        value
    }

    /// The slots that are in use.
    pub fn occupied(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(self.entries.iter()).filter_map(|(slot, entry)| entry.as_ref().map(|_| slot))
    }

    /// The keys of these slots, as columns.
    pub fn keys(&self, slots: impl IntoIterator<Item = Slot>) -> Result<Vec<ArrayRef>> {
        let parser = self.converter.parser();
        let rows =
            slots.into_iter().map(|slot| parser.parse(occupant(&self.entries, slot).key.bytes()));
        Ok(self.converter.convert_rows(rows)?)
    }
}

fn occupant<V>(entries: &Paged<Option<Occupant<V>>>, slot: Slot) -> &Occupant<V> {
    entries[slot as usize].as_ref().expect("the slot is in use")
}

impl<V> Index<Slot> for Keyed<V> {
    type Output = V;

    fn index(&self, slot: Slot) -> &V {
        &occupant(&self.entries, slot).value
    }
}

impl<V> IndexMut<Slot> for Keyed<V> {
    fn index_mut(&mut self, slot: Slot) -> &mut V {
        self.get_mut(slot).expect("the slot is in use")
    }
}

/// The rows in an order that keeps each key's together, and the stretch of that order for each key.
pub(crate) fn group_by_slot(slots: &[Slot]) -> (Vec<u32>, Vec<(Slot, Range<usize>)>) {
    let mut pairs: Vec<_> =
        (0..).zip(slots).map(|(row, &slot)| u64::from(slot) << 32 | row).collect();
    pairs.sort_unstable();
    let mut end = 0;
    let stretches = pairs.chunk_by(|one, next| one >> 32 == next >> 32).map(|rows| {
        end += rows.len();
        ((rows[0] >> 32) as Slot, end - rows.len()..end)
    });
    (pairs.iter().map(|&pair| pair as u32).collect(), stretches.collect())
}

fn each_key<T: Clone>(
    converter: &RowConverter,
    key: &[ArrayRef],
    len: usize,
    mut visit: impl FnMut(&[u8]) -> T,
) -> Result<Vec<T>> {
    if len == 0 {
        return Ok(Vec::new());
    }
    if key.is_empty() {
        return Ok(vec![visit(&[]); len]);
    }
    let rows = converter.convert_columns(&Vec::from_iter(key.iter().map(without_negative_zero)))?;
    Ok(rows.iter().map(|row| visit(row.data())).collect())
}

/// Rounding a small negative number gives -0.0, which is the same key as 0.0 but other bytes.
pub(crate) fn without_negative_zero(key: &ArrayRef) -> ArrayRef {
    match key.data_type() {
        DataType::Float32 => {
            Arc::new(key.as_primitive::<Float32Type>().unary::<_, Float32Type>(|x| x + 0.0))
        }
        DataType::Float64 => {
            Arc::new(key.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| x + 0.0))
        }
        _ => key.clone(),
    }
}
