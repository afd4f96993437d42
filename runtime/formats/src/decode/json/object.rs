//! JSON objects into one column per field.

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;

use super::fault::{Fault, Outcome};
use super::node::{Node, skip};
use super::shape::{Action, Shape};
use crate::Rules;
use crate::decode::Sighting;
use crate::decode::names::Names;

/// The used fields of the objects so far.
pub(in crate::decode) struct Object {
    shape: Shape,
    names: Vec<String>,
    columns: Vec<Node>,
    /// The columns that cannot be null.
    required: Vec<usize>,
    rows: usize,
}

impl Object {
    /// No objects yet, if every used field can be decoded. `rules` gives those of a field.
    pub fn new(fields: &Fields, used: &[usize], rules: impl Fn(usize) -> Rules) -> Option<Self> {
        let node = |&index: &usize| Node::new(&fields[index], &rules(index));
        Some(Self {
            shape: Shape::new(Names::new(fields), fields.len(), used),
            names: used.iter().map(|&index| fields[index].name().clone()).collect(),
            columns: used.iter().map(node).collect::<Option<_>>()?,
            required: (0..used.len()).filter(|&column| rules(used[column]).is_required).collect(),
            rows: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    /// Appends the object whose brace starts `text`. After a fault, the caller truncates.
    pub fn read<'a>(&mut self, mut text: &'a [u8]) -> Outcome<'a> {
        // A value that does not fit is no fault yet, as a later key may replace it.
        let mut misfits: Vec<(usize, Fault)> = Vec::new();
        let mut gap = 0;
        let filled_all = loop {
            let action;
            (action, text) = self.shape.cross(gap, text)?;
            gap += 1;
            let column = match action {
                Action::Close { filled_all } => break filled_all,
                Action::Skip => {
                    text = skip(text)?;
                    continue;
                }
                Action::Fill { column, replaces } => {
                    if replaces {
                        self.columns[column].truncate(self.rows);
                        misfits.retain(|(other, _)| *other != column);
                    }
                    column
                }
            };
            text = match self.columns[column].read(text) {
                Ok(rest) => rest,
                Err(fault) if fault.is_syntax() => return Err(fault.in_field(&self.names[column])),
                Err(fault) => {
                    misfits.push((column, fault));
                    skip(text)?
                }
            };
        };
        if !misfits.is_empty() {
            let (column, fault) = misfits.swap_remove(0);
            return Err(fault.in_field(&self.names[column]));
        }
        if filled_all {
            self.rows += 1;
        } else {
            self.end_row_with_nulls();
        }
        for &column in &self.required {
            self.columns[column].require_last().map_err(|f| f.in_field(&self.names[column]))?;
        }
        Ok(text)
    }

    pub fn columns(&self) -> impl Iterator<Item = &Node> {
        self.columns.iter()
    }

    /// What the objects so far show of each used field, and of the fields within those.
    pub(super) fn sightings(&self) -> Vec<Sighting> {
        let Some(strangers) = self.shape.strangers() else { return Vec::new() };
        let mut sightings = Vec::new();
        for (column, name) in self.names.iter().enumerate() {
            let is_held = self.shape.has_seen(column);
            sightings.push(Sighting { path: name.clone(), is_held, strangers: strangers.clone() });
            let within = self.columns[column].object().into_iter().flat_map(Self::sightings);
            sightings.extend(within.map(|sighting| sighting.within(name)));
        }
        sightings
    }

    /// Ends a row, with null in each column that has no value for it.
    pub fn end_row_with_nulls(&mut self) {
        self.columns
            .iter_mut()
            .filter(|column| column.len() == self.rows)
            .for_each(Node::push_null);
        self.rows += 1;
    }

    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        self.columns.iter_mut().for_each(|column| column.truncate(self.rows));
    }

    pub fn finish(&mut self) -> Vec<ArrayRef> {
        self.rows = 0;
        self.columns.iter_mut().map(Node::finish).collect()
    }
}
