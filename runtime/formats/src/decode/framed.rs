//! Cutting a text file into records.

use bytes::Bytes;

use super::file::{Cut, Cutter, MAX_CHUNK_RECORDS};
use super::frame::{Content, Frame, Framer, Window, count_line_breaks};
use super::input::Input;
use super::{Contents, Decoding, FilePosition, MAX_RECORD_BYTES, MessageDecoder};
use super::{csv, json, plain, too_long};
use crate::{Format, FormatError, Records};

/// Large enough to spread the cost of a batch, and small enough to be decoded while in cache.
const BLOCK_BYTES: usize = 512 << 10;
/// How much of a file's start settles its layout.
const HEAD_BYTES: usize = 1 << 20;
/// The longest record and a line break.
const MAX_WINDOW_BYTES: usize = MAX_RECORD_BYTES + 2;
/// How much of an overlong line is reported.
const EXCERPT_BYTES: usize = 1024;

/// A file's text and what cuts it into records.
pub(super) struct Framed {
    input: Input,
    framer: Box<dyn Framer>,
    line: u64,
}

impl Cutter for Framed {
    fn next_cut(&mut self) -> Result<Option<Cut>, FormatError> {
        loop {
            if let Some(cut) = self.cut_window() {
                return Ok(Some(cut));
            }
            let Window { text, is_last } = self.input.window().first(MAX_WINDOW_BYTES);
            match text.len() {
                0 if is_last => return Ok(None),
                MAX_WINDOW_BYTES => return self.cut_overlong().map(Some),
                // Doubling keeps the work on a long record in proportion to its length.
                length => self.input.read(length.max(BLOCK_BYTES))?,
            }
        }
    }

    fn position(&self) -> FilePosition {
        FilePosition { offset: self.input.offset(), line: self.line }
    }
}

impl Framed {
    /// Looks at the file's start, which also settles how its records are decoded.
    pub fn open(
        decoding: &Decoding,
        contents: Contents,
        from: FilePosition,
    ) -> Result<(Self, MessageDecoder), FormatError> {
        let Decoding { format, schema, used, .. } = decoding;
        let mut input = Input::new(contents)?;
        input.read(HEAD_BYTES)?;
        let head = input.window();
        let (framer, decoder, preamble): (Box<dyn Framer>, _, _) = match format {
            Format::Json => {
                (Box::new(json::Objects::survey(head.text, schema)?), decoding.messages(), 0)
            }
            Format::Csv(options) => {
                let layout = csv::Layout::survey(head, schema, options)?;
                let reader = csv::Reader::new(schema, used, options, &layout);
                let rows = csv::Rows::new(&layout);
                (Box::new(rows), decoding.decoder(Box::new(reader)), layout.first_row)
            }
            _ => (Box::new(plain::Lines), decoding.messages(), 0),
        };

        let mut line = count_line_breaks(&input.take(preamble));
        if from.offset > input.offset() {
            input.skip_to(from.offset)?;
            line = from.line;
        }
        Ok((Self { input, framer, line }, decoder))
    }

    /// Takes the records that end within the window, up to the size of a chunk.
    fn cut_window(&mut self) -> Option<Cut> {
        let unread = self.input.window();
        let (mut ranges, mut lines, mut refusal) = (Vec::new(), Vec::new(), None);
        let mut at = 0;
        while at < unread.text.len() && refusal.is_none() {
            let is_full =
                ranges.len() == MAX_CHUNK_RECORDS || (at > 2 * BLOCK_BYTES && !ranges.is_empty());
            if is_full {
                break;
            }
            let window = unread.after(at).first(MAX_WINDOW_BYTES);
            let Some(frame) = self.framer.frame(window) else { break };
            if let Content::Refused(reason) = frame.content {
                if !ranges.is_empty() {
                    break;
                }
                refusal = Some(reason.to_owned());
            }
            if frame.content != Content::Filler {
                ranges.push(at..at + frame.end);
                lines.push(self.line + 1);
            }
            at += frame.next;
            self.line += frame.line_breaks;
        }
        let text = self.input.take(at);
        (!ranges.is_empty()).then(|| Cut { records: Records::new(text, ranges), lines, refusal })
    }

    /// Deals with a full window in which no record ends.
    fn cut_overlong(&mut self) -> Result<Cut, FormatError> {
        let line = self.line + 1;
        let window = self.input.window().first(MAX_WINDOW_BYTES);

        // An opening quote that is never closed, say, spoils only the line that it is on.
        let settled = self.framer.frame(Window::whole(window.text));
        if let Some(Frame { end, next, line_breaks: 1, .. }) = settled
            && next < MAX_RECORD_BYTES
        {
            self.line += 1;
            return Ok(Cut::single(self.input.take(next).slice(..end), line, None));
        }

        let is_one_line = window.first(MAX_RECORD_BYTES).line(0).is_none();
        if !is_one_line || !self.framer.starts_records_on_new_lines() {
            return Err(FormatError::RecordTooLong { line });
        }
        let excerpt = Bytes::copy_from_slice(&window.text[..EXCERPT_BYTES]);
        self.skip_line()?;
        Ok(Cut::single(excerpt, line, Some(too_long())))
    }

    fn skip_line(&mut self) -> Result<(), FormatError> {
        loop {
            let window = self.input.window();
            if let Some(line) = window.line(0) {
                self.line += Frame::line(line).line_breaks;
                self.input.take(line.next);
                return Ok(());
            }
            // The last byte stays, as it may be the first half of CRLF.
            self.input.take(window.text.len().saturating_sub(1));
            self.input.read(BLOCK_BYTES)?;
        }
    }
}
