//! The formats text and raw, in which a record is the value of the only column.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Schema};

use super::RowReader;
use super::column::Column;
use super::frame::{Frame, Framer, Window};
use super::problem::excerpt;
use crate::{Format, FormatError};

pub(super) fn check(format: &Format, schema: &Schema) -> Result<(), FormatError> {
    let [field] = &schema.fields()[..] else {
        let found = schema.fields().len();
        return Err(FormatError::NotOneColumn { format: format.name(), found });
    };
    match field.data_type() {
        DataType::Utf8 | DataType::Binary => Ok(()),
        _ => Err(FormatError::unsupported(format, field, "leave the schema out")),
    }
}

/// Copies each record into the column, if that is used.
pub(super) struct Reader(Option<Column>);

impl Reader {
    pub fn new(used: &Schema) -> Self {
        Self(used.fields().first().and_then(|field| Column::new(field.data_type())))
    }
}

impl RowReader for Reader {
    fn push(&mut self, record: &[u8]) -> Result<(), String> {
        let Some(column) = &mut self.0 else { return Ok(()) };
        column.push_bytes(record).map_err(|problem| format!("`{}` {problem}", excerpt(record)))
    }

    fn finish(&mut self) -> Vec<ArrayRef> {
        self.0.iter_mut().map(Column::finish).collect()
    }
}

/// Every line is a record, even an empty one.
pub(super) struct Lines;

impl Framer for Lines {
    fn frame(&mut self, window: Window) -> Option<Frame> {
        window.line(0).map(Frame::line)
    }
}
