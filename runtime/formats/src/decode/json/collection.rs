//! JSON arrays into list columns, and JSON objects into map columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow::datatypes::{DataType, FieldRef, Fields};
use jiter::Jiter;

use super::fault::{Fault, Outcome};
use super::node::{Node, skip_whitespace};
use crate::Rules;
use crate::decode::buffers::{Nulls, Offsets};
use crate::decode::column::Column;
use crate::decode::problem::Problem;

/// The lists or maps so far.
pub(in crate::decode) struct Collection {
    /// A list's item, or a map's entry.
    field: FieldRef,
    /// The keys of a map.
    keys: Option<Column>,
    pub(super) items: Node,
    offsets: Offsets,
    nulls: Nulls,
    max_size: usize,
    is_set: bool,
    requires_items: bool,
}

impl Collection {
    pub fn list(item: &FieldRef, rules: &Rules) -> Option<Self> {
        Self::new(item, None, Node::new(item, &rules.part(0))?, rules)
    }

    pub fn map(entry: &FieldRef, rules: &Rules) -> Option<Self> {
        let [key, value] = &fields_of(entry)[..] else { return None };
        let keys = Column::with_rules(key.data_type(), &rules.part(0))?;
        Self::new(entry, Some(keys), Node::new(value, &rules.part(1))?, rules)
    }

    fn new(field: &FieldRef, keys: Option<Column>, items: Node, rules: &Rules) -> Option<Self> {
        Some(Self {
            field: Arc::clone(field),
            keys,
            items,
            offsets: Offsets::default(),
            nulls: Nulls::default(),
            max_size: rules.max_size.unwrap_or(usize::MAX),
            is_set: rules.is_set,
            requires_items: rules.parts.last().is_some_and(|item| item.is_required),
        })
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.contains(row)
    }

    /// Appends the array or object with which `text` starts.
    pub(super) fn read<'a>(&mut self, text: &'a [u8]) -> Outcome<'a> {
        let rest = match (&self.keys, text) {
            (None, [b'[', items @ ..]) => self.read_items(items)?,
            (None, _) => return Err(Fault::misfit(text, Problem::Not("an array"))),
            (Some(_), [b'{', ..]) => self.read_entries(text)?,
            (Some(_), _) => return Err(Fault::misfit(text, Problem::Not("an object"))),
        };
        self.end_row().map_err(|problem| Fault::misfit(text, problem))?;
        Ok(rest)
    }

    fn read_items<'a>(&mut self, items: &'a [u8]) -> Outcome<'a> {
        let mut rest = skip_whitespace(items);
        let mut count = 0;
        while !rest.starts_with(b"]") {
            if count > 0 {
                let after_comma = rest.strip_prefix(b",");
                rest = after_comma.ok_or_else(|| Fault::malformed(rest, "expected `,` or `]`"))?;
            }
            rest = skip_whitespace(self.read_item(rest).map_err(|fault| fault.in_item(count))?);
            count += 1;
        }
        Ok(&rest[1..])
    }

    fn read_entries<'a>(&mut self, mut text: &'a [u8]) -> Outcome<'a> {
        let mut is_first = true;
        loop {
            let mut parser = Jiter::new(text);
            let key = if is_first { parser.known_object() } else { parser.next_key() };
            let key = key.map_err(|error| Fault::syntax(text, &error))?.map(str::to_owned);
            text = &text[parser.current_index()..];
            let (Some(key), Some(keys)) = (key, &mut self.keys) else { return Ok(text) };
            keys.push_utf8(key.as_bytes()).map_err(|problem| Fault::of_key(&key, problem))?;
            text = self.read_item(text).map_err(|fault| fault.in_field(&key))?;
            is_first = false;
        }
    }

    #[inline(always)]
    fn read_item<'a>(&mut self, text: &'a [u8]) -> Outcome<'a> {
        let rest = self.items.read(text)?;
        if self.requires_items {
            self.items.require_last()?;
        }
        Ok(rest)
    }

    fn end_row(&mut self) -> Result<(), Problem> {
        let items = self.offsets.end()..self.items.len();
        if items.len() > self.max_size {
            return Err(Problem::TooLarge(self.max_size, "items"));
        }
        if let Some(keys) = &self.keys
            && has_repeats(items.clone().map(|entry| keys.bytes(entry)))
        {
            return Err(Problem::Repeats("a key"));
        }
        if self.is_set && has_repeats(items.clone().map(|item| self.items.identity(item))) {
            return Err(Problem::Repeats("an item of the set"));
        }
        self.offsets.push(items.end)
    }

    /// The identities of the items of `row`, in an order that is the same for equal values.
    pub(super) fn identities(&self, row: usize) -> Vec<Vec<u8>> {
        let entry = |at: usize| {
            let key = self.keys.as_ref().map(|keys| keys.bytes(at)).unwrap_or_default();
            [&key.len().to_le_bytes(), key, &self.items.identity(at)].concat()
        };
        let mut identities: Vec<_> = self.offsets.range(row).map(entry).collect();
        if self.is_set || self.keys.is_some() {
            identities.sort_unstable();
        }
        identities
    }

    pub fn push_null(&mut self) {
        let row = self.len();
        self.nulls.mark(row);
        self.offsets.resize(row + 1);
    }

    pub fn truncate(&mut self, rows: usize) {
        self.nulls.truncate(rows);
        self.offsets.resize(rows.min(self.len()));
        self.items.truncate(self.offsets.end());
        if let Some(keys) = &mut self.keys {
            keys.truncate(self.offsets.end());
        }
    }

    pub fn finish(&mut self) -> ArrayRef {
        let (field, nulls) = (Arc::clone(&self.field), self.nulls.finish(self.offsets.len()));
        let (offsets, items) = (self.offsets.finish(), self.items.finish());
        let Some(keys) = &mut self.keys else {
            return Arc::new(ListArray::new(field, offsets, items, nulls));
        };
        let entries = StructArray::new(fields_of(&field), vec![keys.finish(), items], None);
        Arc::new(MapArray::new(field, offsets, entries, nulls, false))
    }
}

fn fields_of(entry: &FieldRef) -> Fields {
    match entry.data_type() {
        DataType::Struct(fields) => fields.clone(),
        _ => Fields::empty(),
    }
}

fn has_repeats<T: Ord>(values: impl Iterator<Item = T>) -> bool {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.windows(2).any(|pair| pair[0] == pair[1])
}
