//! Separated values into Arrow buffers.

mod cells;
mod framing;
mod layout;
mod notation;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema};

use self::cells::Cells;
pub(super) use self::framing::Rows;
pub(super) use self::layout::Layout;
use self::notation::DecimalMark;
use super::json::Node;
use super::problem::Problem;
use super::{RowReader, without_mark};
use crate::{CsvOptions, Format, FormatError, Rules};

/// What exports commonly write for a missing value.
const USUAL_NULLS: &[&str] = &["na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "?", "\\n"];

pub(super) fn check(format: &Format, schema: &Schema) -> Result<(), FormatError> {
    for field in schema.fields() {
        if Node::new(field, &Rules::of(field)).is_none() {
            let remedy = "declare it as a nullable string and cast it";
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
    column: Node,
    is_required: bool,
}

impl Target {
    fn new(field: &Field, cell: usize) -> Self {
        let rules = Rules::of(field);
        let column = Node::new(field, &rules).expect("the schema was checked");
        Self { name: field.name().clone(), cell, column, is_required: rules.is_required }
    }

    #[inline]
    fn push(&mut self, text: &[u8], nulls: &[String], mark: DecimalMark) -> Result<(), String> {
        let is_string = matches!(&self.column, Node::Scalar(c) if *c.data_type() == DataType::Utf8);
        // Where there is no null, the empty cell is the empty string.
        let is_null = if is_string {
            spells_null(text, nulls) && !(self.is_required && text.is_empty())
        } else {
            spells_null(text.trim_ascii(), nulls)
        };
        match &mut self.column {
            _ if is_null && self.is_required => Err(Problem::Required.explain(&self.name, b"null")),
            column if is_null => {
                column.push_null();
                Ok(())
            }
            Node::Scalar(column) => notation::standardize(text, column.data_type(), mark)
                .and_then(|standard| column.push_text(&standard))
                .map_err(|problem| explain(&problem, &self.name, text)),
            nested => {
                nested.read_all(text).map_err(|fault| fault.in_field(&self.name).explain(text))
            }
        }
    }
}

impl Reader {
    pub fn new(schema: &Schema, used: &[usize], options: &CsvOptions, layout: &Layout) -> Self {
        let target = |&index: &usize| Target::new(schema.field(index), layout.positions[index]);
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
        for target in &mut self.targets {
            target.push(&self.cells.get(record, target.cell), &self.nulls, self.mark)?;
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

fn spells_null(text: &[u8], nulls: &[String]) -> bool {
    text.is_empty() || nulls.iter().any(|null| null.as_bytes() == text)
}

fn explain(problem: &Problem, column: &str, text: &[u8]) -> String {
    let reason = problem.explain(column, text);
    if USUAL_NULLS.iter().any(|null| text.eq_ignore_ascii_case(null.as_bytes())) {
        format!("{reason}; if it stands for a missing value, list it in `csv.nulls`")
    } else {
        reason
    }
}
