//! Finding a record's fields by name.

use std::mem;

use super::{Misfit, Value};

/// The test for other spellings of `name`, unless they would fit another of the `wanted` too.
pub(crate) fn in_another_case<'n>(
    name: &str,
    wanted: impl Iterator<Item = &'n str>,
) -> Option<impl Fn(&str) -> bool> {
    let fits = move |other: &str| other.eq_ignore_ascii_case(name);
    (wanted.filter(|other| fits(other)).count() == 1).then_some(fits)
}

/// The fields of a record, to be taken one by one.
pub(crate) struct Members<'a> {
    /// The key of one that has been taken is null.
    entries: Vec<(Value<'a>, Value<'a>)>,
    /// Where the search starts, as both sides mostly have their fields in the same order.
    next: usize,
}

impl<'a> Members<'a> {
    pub fn of(record: Value<'a>) -> Result<Self, Misfit> {
        Ok(Self { entries: record.into_entries()?, next: 0 })
    }

    /// The field called `name`, which is one of the `wanted`, or else one that is
    /// [called so](in_another_case) in another letter case.
    pub fn take<'n>(
        &mut self,
        name: &str,
        wanted: impl Iterator<Item = &'n str>,
    ) -> Option<Value<'a>> {
        self.take_exactly(name).or_else(|| self.take_if(in_another_case(name, wanted)?))
    }

    pub fn take_exactly(&mut self, name: &str) -> Option<Value<'a>> {
        self.take_if(|key| key == name)
    }

    fn take_if(&mut self, fits: impl Fn(&str) -> bool) -> Option<Value<'a>> {
        let mut places = (self.next..self.entries.len()).chain(0..self.next);
        let at = places.find(|&at| matches!(&self.entries[at].0, Value::Text(key) if fits(key)))?;
        self.next = at + 1;
        Some(mem::take(&mut self.entries[at]).1)
    }

    /// Fails if a field that holds something is left over, as writing would lose it.
    pub fn finish(self) -> Result<(), Misfit> {
        match self.entries.iter().find(|(_, value)| !value.is_null()) {
            Some((key, _)) => {
                Err(Misfit::new("the schema has no such field").within(&key.to_string()))
            }
            None => Ok(()),
        }
    }
}
