//! Where the objects in a JSON file end, also when some are damaged.

use arrow::datatypes::Schema;
use jiter::{Jiter, JiterErrorType, JsonErrorType, Peek};

use super::node::{skip, skip_whitespace};
use crate::decode::frame::{Content, Frame, Framer, Line, Window};
use crate::decode::names::Names;
use crate::{FormatError, is_whole_record};

/// How a file's objects follow one another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::decode) enum Objects {
    /// Each starts a line, and may run over several.
    OnLines,
    /// In an array, or with commas or nothing at all between them.
    Packed,
}

impl Objects {
    /// Tells from the start of a file.
    pub fn survey(head: &[u8], schema: &Schema) -> Result<Self, FormatError> {
        let head = from_first_bracket(head);
        if !is_whole_record(schema)
            && let Some(key) = wrapping_key(head, &Names::new(schema.fields()))
        {
            return Err(FormatError::WrappedRows(key));
        }
        let next_on_line = |text: &[u8]| text.get(Window::whole(text).skip_blanks(0)).copied();
        let is_packed = match head {
            // Its elements could be arrays, whose brackets would be taken for its own.
            [b'[', rest @ ..] if is_whole_record(schema) => {
                matches!(skip_whitespace(rest), [b'{' | b']', ..])
            }
            [b'[', rest @ ..] => matches!(next_on_line(rest), Some(b'{' | b']' | b'\r' | b'\n')),
            [b'{', ..] => matches!(skip(head).map(next_on_line), Ok(Some(b'{' | b','))),
            _ => false,
        };
        Ok(if is_packed { Self::Packed } else { Self::OnLines })
    }
}

impl Framer for Objects {
    fn frame(&mut self, window: Window) -> Option<Frame> {
        let text = window.text;
        if *self == Self::OnLines && text[0] == b'{' {
            // Most files are framed without parsing: in valid JSON, `{` never follows `}`.
            let line = window.line(0)?;
            if text[line.end - 1] == b'}' && text.get(line.next) == Some(&b'{') {
                return Some(Frame::line(line));
            }
        }

        let indent = window.skip_blanks(0);
        match text.get(indent) {
            None | Some(b'\r' | b'\n') => {
                return Some(Frame::line(window.line(indent)?).holding(Content::Filler));
            }
            Some(b'[' | b',' | b']') if *self == Self::Packed => {
                return Some(Frame::until(window, indent + 1).holding(Content::Filler));
            }
            Some(b'{' | b'[') => {
                let mut parser = Jiter::new(text);
                match parser.next_skip() {
                    Ok(()) => return self.frame_valid(window, parser.current_index()),
                    Err(error) if !window.is_last && is_cut_short(&error.error_type) => {
                        return None;
                    }
                    Err(_) => {}
                }
            }
            Some(_) => {}
        }
        match self {
            Self::Packed if let Some(end) = end_within_line(text) => {
                Some(Frame::until(window, end))
            }
            _ => frame_damaged(window, indent),
        }
    }

    fn starts_records_on_new_lines(&self) -> bool {
        *self == Self::OnLines
    }
}

impl Objects {
    /// Frames a valid value that ends at `end`. If it has a line of its own, whatever else is on
    /// that line belongs to it, and makes it fail.
    fn frame_valid(self, window: Window, end: usize) -> Option<Frame> {
        let object = Frame::until(window, end);
        if self == Self::Packed || object.line_breaks > 0 {
            return Some(object);
        }
        window.line(end).map(Frame::line)
    }
}

/// `head` without any lines above the JSON, such as a comment. They fail as records of their own.
fn from_first_bracket(mut head: &[u8]) -> &[u8] {
    loop {
        head = skip_whitespace(head);
        match (head, Window::whole(head).line(0)) {
            ([] | [b'{' | b'[', ..], _) | (_, None) => return head,
            (_, Some(line)) => head = &head[line.next..],
        }
    }
}

fn is_cut_short(error: &JiterErrorType) -> bool {
    use JsonErrorType::{
        EofWhileParsingList, EofWhileParsingObject, EofWhileParsingString, EofWhileParsingValue,
    };
    matches!(
        error,
        JiterErrorType::JsonError(
            EofWhileParsingList
                | EofWhileParsingObject
                | EofWhileParsingString
                | EofWhileParsingValue
        )
    )
}

/// Where a damaged element of an array ends, going by its brackets, if that is on its first line.
fn end_within_line(text: &[u8]) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'\r' | b'\n' => break,
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b',' | b']' if depth == 0 => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// A damaged record is its first line and those indented under it. So it takes no other record
/// with it, and none of the objects nested in it is mistaken for a record.
fn frame_damaged(window: Window, indent: usize) -> Option<Frame> {
    let first = window.line(0)?;
    let opens_list = window.text[..first.end].trim_ascii_end().ends_with(b"[");
    let (mut last, mut start) = (first, first.next);
    loop {
        let text_start = window.skip_blanks(start);
        let is_deeper = text_start - start > indent;
        let has_body = last.end > first.end;
        match window.text.get(text_start) {
            None if window.is_last => break,
            None => return None,
            Some(b'\r' | b'\n') => start = window.line(start)?.next,
            Some(b'{') if !has_body && !opens_list => break,
            Some(_) if is_deeper => {
                last = window.line(start)?;
                start = last.next;
            }
            Some(b'}' | b']') if has_body => {
                last = Line { end: text_start + 1, next: text_start + 1 };
                break;
            }
            Some(_) => break,
        }
    }
    Some(Frame::lines(window, last))
}

/// The key under which an object that names no column holds a list of objects that do. Read as a
/// record, it would give one row of nulls.
fn wrapping_key(head: &[u8], names: &Names) -> Option<String> {
    let mut parser = Jiter::new(head);
    let mut key = parser.next_object().ok()?.map(str::to_owned);
    let mut wrapping = None;
    while let Some(name) = key {
        if names.find(&name).is_some() {
            return None;
        }
        if wrapping.is_none() && lists_rows(parser.clone(), names).is_some() {
            wrapping = Some(name);
        }
        // The list may well go on beyond the head.
        let next = parser.next_skip().and_then(|()| parser.next_key());
        key = next.ok().flatten().map(str::to_owned);
    }
    wrapping
}

/// `Some` if the next value is an array whose first element names a column.
fn lists_rows(mut parser: Jiter, names: &Names) -> Option<()> {
    parser.next_array().ok()?.filter(|&first| first == Peek::Object)?;
    let mut is_column = names.find(parser.known_object().ok()??).is_some();
    while !is_column {
        parser.next_skip().ok()?;
        is_column = names.find(parser.next_key().ok()??).is_some();
    }
    Some(())
}
