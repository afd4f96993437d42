//! What the top of a CSV file tells about the rest.

use std::iter;

use arrow::datatypes::{FieldRef, Schema};

use super::Rows;
use super::cells::Cells;
use super::notation::DecimalMark;
use crate::decode::frame::{Framer, Window};
use crate::decode::names::{Fit, Names};
use crate::decode::problem::excerpt;
use crate::{CsvOptions, FormatError};

const DELIMITERS: &[u8] = b",;\t|";
/// How many lines are searched for the header, and how many rows for the decimal mark.
const SURVEYED_ROWS: usize = 1000;
/// How many cells of a row an error shows.
const SHOWN_CELLS: usize = 30;

/// How rows are written.
#[derive(Debug)]
pub(in crate::decode) struct Layout {
    pub delimiter: u8,
    /// The number of cells in a row.
    pub width: usize,
    /// The cell of each column of the schema.
    pub positions: Vec<usize>,
    pub mark: DecimalMark,
    /// Where the text below the header starts.
    pub first_row: usize,
}

impl Layout {
    /// Rows that hold the schema's columns, in order.
    pub fn by_position(schema: &Schema, delimiter: u8) -> Self {
        let width = schema.fields().len();
        let positions = (0..width).collect();
        Self { delimiter, width, positions, mark: DecimalMark::Point, first_row: 0 }
    }

    /// The layout of the file that starts with `head`.
    pub fn survey(
        head: Window,
        schema: &Schema,
        options: &CsvOptions,
    ) -> Result<Self, FormatError> {
        let delimiters =
            if options.delimiter.is_some() { options.delimiter.as_slice() } else { DELIMITERS };
        let mut layout = if options.has_header() {
            find_header(head, schema, delimiters)?
        } else {
            let delimiter = find_delimiter(head, schema.fields().len(), delimiters);
            Self::by_position(schema, delimiter)
        };
        if layout.uses_decimal_commas(head.after(layout.first_row), schema) {
            layout.mark = DecimalMark::Comma;
        }
        Ok(layout)
    }

    /// Whether the first rows prove a decimal comma, and none proves a point.
    fn uses_decimal_commas(&self, mut body: Window, schema: &Schema) -> bool {
        let columns = iter::zip(schema.fields(), &self.positions);
        let numeric: Vec<_> = columns.filter(|(field, _)| field.data_type().is_numeric()).collect();
        let (mut rows, mut cells) = (Rows::new(self), Cells::new(self.delimiter));
        let mut has_comma = false;
        for _ in 0..SURVEYED_ROWS {
            let Some(frame) = rows.frame(body).filter(|frame| frame.next > 0) else { break };
            let row = &body.text[..frame.end];
            body = body.after(frame.next);
            if cells.split(row).is_err() || cells.len() != self.width {
                continue;
            }
            for &(_, &cell) in &numeric {
                match DecimalMark::shown_by(&cells.get(row, cell)) {
                    Some(DecimalMark::Point) => return false,
                    Some(DecimalMark::Comma) => has_comma = true,
                    None => {}
                }
            }
        }
        has_comma
    }
}

/// The number and the start of each line at the top that is not blank.
fn top_lines(head: Window) -> impl Iterator<Item = (u64, usize)> {
    let starts = iter::successors(Some(0), move |&start| Some(head.line(start)?.next));
    let starts = starts.take_while(move |&start| start < head.text.len()).take(SURVEYED_ROWS);
    iter::zip(1.., starts).filter(move |&(_, start)| {
        !matches!(head.text.get(head.skip_blanks(start)), None | Some(b'\r' | b'\n'))
    })
}

/// The first delimiter to give a row of `width` cells.
fn find_delimiter(head: Window, width: usize, delimiters: &[u8]) -> u8 {
    let fits = |start: usize, delimiter: u8| {
        let mut cells = Cells::new(delimiter);
        cells.split(&head.text[start..]).is_ok() && cells.len() == width
    };
    top_lines(head)
        .find_map(|(_, start)| delimiters.iter().copied().find(|&delimiter| fits(start, delimiter)))
        .unwrap_or(delimiters[0])
}

/// The layout under the first row that names every column.
fn find_header(head: Window, schema: &Schema, delimiters: &[u8]) -> Result<Layout, FormatError> {
    let names = Names::new(schema.fields());
    let mut closest: Option<Candidate> = None;
    for (line, start) in top_lines(head) {
        for &delimiter in delimiters {
            let mut cells = Cells::new(delimiter);
            let row = &head.text[start..];
            let Ok(length) = cells.split(row) else { continue };
            let Some(last) = head.line_ending_at(start + length) else { continue };
            let headings = cells.iter(row).map(|cell| String::from_utf8_lossy(&cell).trim().into());
            let candidate = Candidate::new(line, headings.collect(), &names, schema);
            if candidate.missing(schema).next().is_none() {
                return Ok(Layout {
                    width: cells.len(),
                    positions: candidate.positions(schema)?,
                    first_row: last.next,
                    ..Layout::by_position(schema, delimiter)
                });
            }
            if closest.as_ref().is_none_or(|closest| candidate.score() > closest.score()) {
                closest = Some(candidate);
            }
        }
    }
    if head.is_last && head.text.trim_ascii().is_empty() {
        return Ok(Layout::by_position(schema, delimiters[0]));
    }
    let closest =
        closest.unwrap_or_else(|| Candidate::new(1, vec![excerpt(head.text)], &names, schema));
    Err(FormatError::MissingColumns {
        line: closest.line,
        missing: closest.missing(schema).cloned().collect(),
        found: closest.headings.iter().take(SHOWN_CELLS).map(|h| excerpt(h.as_bytes())).collect(),
    })
}

/// A row that may be the header.
struct Candidate {
    line: u64,
    headings: Vec<String>,
    /// For each column of the schema, the cells that name it.
    cells: Vec<Vec<(usize, Fit)>>,
}

impl Candidate {
    fn new(line: u64, headings: Vec<String>, names: &Names, schema: &Schema) -> Self {
        let mut cells = vec![Vec::new(); schema.fields().len()];
        for (cell, heading) in headings.iter().enumerate() {
            if let Some((column, fit)) = names.find(heading) {
                cells[column].push((cell, fit));
            }
        }
        Self { line, headings, cells }
    }

    fn missing<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = &'a String> {
        let columns = iter::zip(schema.fields(), &self.cells);
        columns.filter(|(_, cells)| cells.is_empty()).map(|(field, _)| field.name())
    }

    /// Among rows that name equally many columns, one with several cells is likelier than a title.
    fn score(&self) -> (usize, bool) {
        (self.cells.iter().filter(|cells| !cells.is_empty()).count(), self.headings.len() > 1)
    }

    /// The cell that fits each column best.
    fn positions(&self, schema: &Schema) -> Result<Vec<usize>, FormatError> {
        let position = |(field, cells): (&FieldRef, &Vec<(usize, Fit)>)| {
            let exact: Vec<_> = cells.iter().filter(|(_, fit)| *fit == Fit::Exact).collect();
            match (&exact[..], &cells[..]) {
                (&[&(cell, _)], _) | (_, &[(cell, _)]) => Ok(cell),
                _ => Err(FormatError::RepeatedColumn {
                    line: self.line,
                    column: field.name().clone(),
                }),
            }
        };
        iter::zip(schema.fields(), &self.cells).map(position).collect()
    }
}
