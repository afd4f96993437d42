//! Splitting a row into cells.
//!
//! This is RFC 4180, but for spaces around a cell, which are dropped. CSV libraries read on past a
//! misplaced quote and cannot tell that they did, which is how one stray quote swallows many rows.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr;

/// Why a row has no cells.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Flaw {
    #[error(
        "a quote opens a cell but nothing closes it; add the closing quote, or remove this one"
    )]
    Unclosed,
    #[error("text follows a cell's closing quote; write a quote within a quoted cell as two")]
    TextAfterQuote,
}

/// The cells of the row that was split last.
pub(super) struct Cells {
    delimiter: u8,
    cells: Vec<Cell>,
}

struct Cell {
    range: Range<usize>,
    has_doubled_quotes: bool,
}

impl Cells {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, cells: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The text of a cell of `row`, which must be what was split.
    #[inline]
    pub fn get<'a>(&self, row: &'a [u8], index: usize) -> Cow<'a, [u8]> {
        let cell = &self.cells[index];
        let text = &row[cell.range.clone()];
        if !cell.has_doubled_quotes {
            return Cow::Borrowed(text);
        }
        let mut is_second = true;
        let is_kept = |byte: &u8| {
            is_second ^= *byte == b'"';
            *byte != b'"' || is_second
        };
        text.iter().copied().filter(is_kept).collect()
    }

    pub fn iter<'a>(&self, row: &'a [u8]) -> impl Iterator<Item = Cow<'a, [u8]>> {
        (0..self.len()).map(move |index| self.get(row, index))
    }

    /// Splits the row at the start of `text`. It ends at the position returned, which is that of
    /// a line break or the end of `text`.
    pub fn split(&mut self, text: &[u8]) -> Result<usize, Flaw> {
        self.cells.clear();
        let mut at = 0;
        loop {
            at = self.skip_padding(text, at);
            at = match text.get(at) {
                Some(b'"') => self.push_quoted(text, at + 1)?,
                _ => self.push_bare(text, at),
            };
            match text.get(at) {
                None | Some(b'\r' | b'\n') => return Ok(at),
                Some(&byte) if byte == self.delimiter => at += 1,
                Some(_) => return Err(Flaw::TextAfterQuote),
            }
        }
    }

    fn push_bare(&mut self, text: &[u8], start: usize) -> usize {
        let rest = &text[start..];
        let is_end = |&byte: &u8| byte == self.delimiter || matches!(byte, b'\r' | b'\n');
        let length = rest.iter().position(is_end).unwrap_or(rest.len());
        let range = start..start + rest[..length].trim_ascii_end().len();
        self.cells.push(Cell { range, has_doubled_quotes: false });
        start + length
    }

    fn push_quoted(&mut self, text: &[u8], start: usize) -> Result<usize, Flaw> {
        let (mut end, mut has_doubled_quotes) = (start, false);
        loop {
            end += memchr(b'"', &text[end..]).ok_or(Flaw::Unclosed)?;
            if text.get(end + 1) != Some(&b'"') {
                self.cells.push(Cell { range: start..end, has_doubled_quotes });
                return Ok(self.skip_padding(text, end + 1));
            }
            has_doubled_quotes = true;
            end += 2;
        }
    }

    fn skip_padding(&self, text: &[u8], from: usize) -> usize {
        let is_padding = |&&byte: &&u8| matches!(byte, b' ' | b'\t') && byte != self.delimiter;
        from + text[from..].iter().take_while(is_padding).count()
    }
}
