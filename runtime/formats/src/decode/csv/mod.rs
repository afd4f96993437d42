//! Separated values into Arrow buffers.

mod cells;
mod framing;
mod layout;
mod notation;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Schema};

use self::cells::Cells;
pub(super) use self::framing::Rows;
pub(super) use self::layout::Layout;
use self::notation::DecimalMark;
use super::column::Column;
use super::problem::Problem;
use super::{RowReader, without_mark};
use crate::{CsvOptions, Format, FormatError};

/// What exports commonly write for a missing value.
const USUAL_NULLS: &[&str] = &["na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "?", "\\n"];

pub(super) fn check(format: &Format, schema: &Schema) -> Result<(), FormatError> {
    for field in schema.fields() {
        if !field.is_nullable() || Column::new(field.data_type()).is_none() {
            let remedy = "declare it as a nullable string, or use the format json";
            return Err(FormatError::unsupported(format, field, remedy));
        }
    }
    Ok(())
}

/// Reads one row of cells from each record.
pub(super) struct Reader {
    cells: Cells,
    width: usize,
    nulls: Vec<String>,
    mark: DecimalMark,
    targets: Vec<Target>,
    rows: usize,
}

/// A used column and the cell that fills it.
struct Target {
    name: String,
    cell: usize,
    column: Column,
}

impl Reader {
    pub fn new(schema: &Schema, used: &[usize], options: &CsvOptions, layout: &Layout) -> Self {
        let target = |&index: &usize| Target {
            name: schema.field(index).name().clone(),
            cell: layout.positions[index],
            column: Column::new(schema.field(index).data_type()).expect("the schema was checked"),
        };
        Self {
            cells: Cells::new(layout.delimiter),
            width: layout.width,
            nulls: options.nulls.clone(),
            mark: layout.mark,
            targets: used.iter().map(target).collect(),
            rows: 0,
        }
    }

    fn read(&mut self, record: &[u8]) -> Result<(), String> {
        let end = self.cells.split(record).map_err(|flaw| flaw.to_string())?;
        if !record[end..].trim_ascii().is_empty() {
            return Err("the message has several lines; send one row in each message".to_owned());
        }
        if self.cells.len() != self.width {
            let (found, width) = (self.cells.len(), self.width);
            let hint = if found > width { "; quote cells that contain the separator" } else { "" };
            return Err(format!("expected {width} cells, but the row has {found}{hint}"));
        }
        for Target { name, cell, column } in &mut self.targets {
            let text = self.cells.get(record, *cell);
            if is_null(&text, column.data_type(), &self.nulls) {
                column.push_null();
            } else {
                notation::standardize(&text, column.data_type(), self.mark)
                    .and_then(|standard| column.push_text(&standard))
                    .map_err(|problem| explain(problem, name, &text))?;
            }
        }
        Ok(())
    }
}

impl RowReader for Reader {
    fn push(&mut self, record: &[u8]) -> Result<(), String> {
        let outcome = self.read(without_mark(record));
        match outcome {
            Ok(()) => self.rows += 1,
            Err(_) => self.targets.iter_mut().for_each(|target| target.column.truncate(self.rows)),
        }
        outcome
    }

    fn finish(&mut self) -> Vec<ArrayRef> {
        self.rows = 0;
        self.targets.iter_mut().map(|target| target.column.finish()).collect()
    }
}

fn is_null(text: &[u8], data_type: &DataType, nulls: &[String]) -> bool {
    let text = if matches!(data_type, DataType::Utf8) { text } else { text.trim_ascii() };
    text.is_empty() || nulls.iter().any(|null| null.as_bytes() == text)
}

fn explain(problem: Problem, column: &str, text: &[u8]) -> String {
    let reason = problem.explain(column, text);
    if USUAL_NULLS.iter().any(|null| text.eq_ignore_ascii_case(null.as_bytes())) {
        format!("{reason}; if it stands for a missing value, list it in `csv.nulls`")
    } else {
        reason
    }
}
