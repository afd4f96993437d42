//! JSON objects into one column per field.

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;

use super::fault::{Fault, Outcome};
use super::node::{Node, skip};
use super::shape::{Action, Shape};

/// The used fields of the objects so far.
pub(super) struct Object {
    shape: Shape,
    names: Vec<String>,
    columns: Vec<Node>,
    rows: usize,
}

impl Object {
    /// No objects yet, if every used field can be decoded.
    pub fn new(fields: &Fields, used: &[usize]) -> Option<Self> {
        Some(Self {
            shape: Shape::new(fields, used),
            names: used.iter().map(|&index| fields[index].name().clone()).collect(),
            columns: used.iter().map(|&index| Node::new(&fields[index])).collect::<Option<_>>()?,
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
        Ok(text)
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
