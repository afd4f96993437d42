//! Where the rows of a CSV file end.

use memchr::{memchr, memchr_iter};

use super::Layout;
use super::cells::{Cells, Flaw};
use crate::decode::frame::{Content, Frame, Framer, Line, Window};

const TOTAL_LABELS: &[&str] = &["total", "totals", "grand total"];
const TOTALS: &str = "the last row looks like the totals of those above; \
                      remove it or, if it is data, put its first cell in quotes";
const SWALLOWED: &str = "a quoted cell spans lines that each look like a row; \
                         remove the stray quotes on its first and last line";

/// Frames rows, and passes over empty ones.
pub(in crate::decode) struct Rows {
    cells: Cells,
    delimiter: u8,
    width: usize,
}

impl Rows {
    pub fn new(layout: &Layout) -> Self {
        let Layout { delimiter, width, .. } = *layout;
        Self { cells: Cells::new(delimiter), delimiter, width }
    }

    fn is_filler(&self, byte: u8) -> bool {
        byte == self.delimiter || byte.is_ascii_whitespace()
    }

    /// A row goes on past its `first` line only if that makes it well-formed. Otherwise the quote
    /// is a stray one, that line fails, and the next is a row again.
    fn frame_quoted(&mut self, window: Window, first: Line) -> Option<Frame> {
        match self.cells.split(window.text) {
            Ok(end) => {
                let last = window.line_ending_at(end)?;
                Some(if end == first.end || self.cells.len() != self.width {
                    Frame::line(first)
                } else if self.looks_like_many_rows(&window.text[..end]) {
                    Frame::lines(window, last).holding(Content::Refused(SWALLOWED))
                } else {
                    Frame::lines(window, last)
                })
            }
            Err(Flaw::Unclosed) if !window.is_last => None,
            Err(_) => Some(Frame::line(first)),
        }
    }

    /// Two stray quotes in one column make a well-formed row of all the rows between them. Prose
    /// has a row's separators on one or two lines by chance, but hardly several on every line.
    fn looks_like_many_rows(&self, row: &[u8]) -> bool {
        let lines = row.split(|byte| matches!(byte, b'\r' | b'\n')).filter(|line| !line.is_empty());
        let is_row = |line| memchr_iter(self.delimiter, line).count() + 1 == self.width;
        self.width > 2 && lines.clone().count() > 2 && lines.clone().all(is_row)
    }

    /// Whether `row` is a label such as `Total`, and numbers.
    fn looks_like_totals(&self, row: &[u8]) -> bool {
        if !matches!(row.first(), Some(b'T' | b't' | b'G' | b'g')) {
            return false;
        }
        let mut cells = row.split(|&byte| byte == self.delimiter).map(<[u8]>::trim_ascii);
        let label = cells.next().unwrap_or_default();
        let is_numeric = |byte: &u8| byte.is_ascii_digit() || b"+-.,".contains(byte);
        TOTAL_LABELS.iter().any(|total| label.eq_ignore_ascii_case(total.as_bytes()))
            && row[label.len()..].iter().any(u8::is_ascii_digit)
            && cells.all(|cell| cell.iter().all(is_numeric))
    }
}

impl Framer for Rows {
    fn frame(&mut self, window: Window) -> Option<Frame> {
        let line = window.line(0)?;
        let (row, below) = (&window.text[..line.end], &window.text[line.next..]);
        if memchr(b'"', row).is_some() {
            return self.frame_quoted(window, line);
        }
        let content = if row.iter().all(|&byte| self.is_filler(byte)) {
            Content::Filler
        } else if self.looks_like_totals(row) && below.iter().all(|&byte| self.is_filler(byte)) {
            window.is_last.then_some(Content::Refused(TOTALS))?
        } else {
            Content::Record
        };
        Some(Frame::line(line).holding(content))
    }
}
