//! A value for each key.

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, FieldRef, Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};
use hashbrown::hash_table::{Entry, HashTable};
use millrace_dataflow::Result;

/// Names a key until it is removed, and may then name another.
pub(crate) type Slot = u32;

/// Null is a key like any other. A key of no columns is the same for all rows.
pub(crate) struct Keyed<V> {
    converter: RowConverter,
    index: HashTable<Slot>,
    hasher: foldhash::fast::RandomState,
    entries: Vec<Option<Occupant<V>>>,
    vacant: Vec<Slot>,
}

struct Occupant<V> {
    hash: u64,
    key: Box<[u8]>,
    value: V,
}

impl<V> Keyed<V> {
    pub fn new(key: &[FieldRef]) -> Result<Self> {
        let fields = key.iter().map(|field| SortField::new(field.data_type().clone()));
        Ok(Self {
            converter: RowConverter::new(fields.collect())?,
            index: HashTable::new(),
            hasher: Default::default(),
            entries: Vec::new(),
            vacant: Vec::new(),
        })
    }

    /// The slot of each of `len` rows of `key`. A new key gets the default value.
    pub fn slots(&mut self, key: &[ArrayRef], len: usize) -> Result<Vec<Slot>>
    where
        V: Default,
    {
        let Self { converter, index, hasher, entries, vacant } = self;
        each_key(converter, key, len, |key| {
            let hash = hasher.hash_one(key);
            let held = |slot: &Slot| entries[*slot as usize].as_ref().expect("it is indexed");
            match index.entry(hash, |slot| *held(slot).key == *key, |slot| held(slot).hash) {
                Entry::Occupied(found) => *found.get(),
                Entry::Vacant(vacancy) => {
                    let slot = vacant.pop().unwrap_or_else(|| {
                        entries.push(None);
                        entries.len() as Slot - 1
                    });
                    let value = V::default();
                    entries[slot as usize] = Some(Occupant { hash, key: key.into(), value });
                    *vacancy.insert(slot).get()
                }
            }
        })
    }

    /// Like [`Self::slots`], but adds no key.
    pub fn find(&self, key: &[ArrayRef], len: usize) -> Result<Vec<Option<Slot>>> {
        each_key(&self.converter, key, len, |key| {
            let is_same = |slot: &Slot| *self.occupant(*slot).key == *key;
            self.index.find(self.hasher.hash_one(key), is_same).copied()
        })
    }

    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut V> {
        Some(&mut self.entries.get_mut(slot as usize)?.as_mut()?.value)
    }

    pub fn remove(&mut self, slot: Slot) -> V {
        let Occupant { hash, value, .. } = self.entries[slot as usize].take().expect("in use");
        self.index.find_entry(hash, |other| *other == slot).expect("it is indexed").remove();
        self.vacant.push(slot);
        if self.index.is_empty() {
            self.entries.clear();
            self.vacant.clear();
        }
        value
    }

    /// The slots that are in use.
    pub fn occupied(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(&self.entries).filter_map(|(slot, entry)| entry.as_ref().map(|_| slot))
    }

    /// The keys of these slots, as columns.
    pub fn keys(&self, slots: impl IntoIterator<Item = Slot>) -> Result<Vec<ArrayRef>> {
        let parser = self.converter.parser();
        let rows = slots.into_iter().map(|slot| parser.parse(&self.occupant(slot).key));
        Ok(self.converter.convert_rows(rows)?)
    }

    fn occupant(&self, slot: Slot) -> &Occupant<V> {
        self.entries[slot as usize].as_ref().expect("the slot is in use")
    }
}

impl<V> Index<Slot> for Keyed<V> {
    type Output = V;

    fn index(&self, slot: Slot) -> &V {
        &self.occupant(slot).value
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
