//! Finding where the records of a text end.

use memchr::{memchr2, memchr2_iter};

/// Finds where a format's records end.
///
/// The answer depends only on the text from the window's start on, never on earlier calls or on
/// how much has been read. That is why reading can resume after any frame.
pub(super) trait Framer: Send {
    /// The frame at the start of `window`, which is not empty, or `None` if it takes more text
    /// to tell. A window that reaches the end of the file always has a frame.
    fn frame(&mut self, window: Window) -> Option<Frame>;

    /// Whether a line break is the only thing that separates records.
    fn starts_records_on_new_lines(&self) -> bool {
        true
    }
}

/// A stretch of text that is dealt with as one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Frame {
    pub content: Content,
    /// The length without the final line break.
    pub end: usize,
    /// Where the next frame starts.
    pub next: usize,
    pub line_breaks: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Content {
    Record,
    /// Blank lines and punctuation between records.
    Filler,
    /// A record that fails, for this reason, because of where it stands.
    Refused(&'static str),
}

impl Frame {
    /// A record that is exactly the window's first line.
    pub fn line(Line { end, next }: Line) -> Self {
        Self { content: Content::Record, end, next, line_breaks: u64::from(next > end) }
    }

    /// A record of any number of lines, of which `last` is the last.
    pub fn lines(window: Window, last: Line) -> Self {
        Self { line_breaks: count_line_breaks(&window.text[..last.next]), ..Self::line(last) }
    }

    /// A record that ends at `end`, within a line.
    pub fn until(window: Window, end: usize) -> Self {
        Self::lines(window, Line { end, next: end })
    }

    pub fn holding(self, content: Content) -> Self {
        Self { content, ..self }
    }
}

/// The text that has been read but not yet framed.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub text: &'a [u8],
    /// Whether nothing follows it.
    pub is_last: bool,
}

/// Where a line's text ends, and where the next line starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub end: usize,
    pub next: usize,
}

impl<'a> Window<'a> {
    /// A window on all the text that there is.
    pub fn whole(text: &'a [u8]) -> Self {
        Self { text, is_last: true }
    }

    /// At most the first `length` bytes of the window.
    pub fn first(self, length: usize) -> Self {
        if self.text.len() <= length {
            self
        } else {
            Self { text: &self.text[..length], is_last: false }
        }
    }

    /// The window without its first `length` bytes.
    pub fn after(self, length: usize) -> Self {
        Self { text: &self.text[length..], ..self }
    }

    /// The line that `from` lies on, or `None` if its end is not in sight.
    #[inline(always)]
    pub fn line(self, from: usize) -> Option<Line> {
        let length = memchr2(b'\n', b'\r', &self.text[from..]);
        self.line_ending_at(length.map_or(self.text.len(), |length| from + length))
    }

    /// The line whose text ends at `end`, where a line break or the end of the window is.
    #[inline(always)]
    pub fn line_ending_at(self, end: usize) -> Option<Line> {
        let line_break = match self.text[end..] {
            [] | [b'\r'] if !self.is_last => return None,
            [] => 0,
            [b'\r', b'\n', ..] => 2,
            _ => 1,
        };
        Some(Line { end, next: end + line_break })
    }

    /// The first position from `from` on that holds neither a space nor a tab.
    pub fn skip_blanks(self, from: usize) -> usize {
        from + self.text[from..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
    }
}

/// LF, CRLF and a lone CR each count once.
pub(super) fn count_line_breaks(text: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}
