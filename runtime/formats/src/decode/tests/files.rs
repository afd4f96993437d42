use arrow::datatypes::DataType::{Binary, Int64, Utf8};

use super::{assert_fails, decoding, drain, message, open, read};
use crate::decode::frame::{Framer, Window};
use crate::decode::{csv, json, plain};
use crate::testing::{Dice, schema};
use crate::{CsvOptions, Decoding, FilePosition, Format, FormatError, MAX_RECORD_BYTES};

fn notes(format: Format) -> Decoding {
    decoding(format, schema(&[("id", Int64), ("note", Utf8)]))
}

fn text_lines() -> Decoding {
    decoding(Format::Text, schema(&[("line", Utf8)]))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_line_of_text_is_a_row() {
    assert_eq!(read(&text_lines(), " a \r\n\nb\rc"), [" a ", "", "b", "c"]);
    assert_eq!(read(&text_lines(), utf16("é\r\n😀\r\n")), ["é", "😀"]);
    assert_eq!(read(&text_lines(), b"\xef\xbb\xbfa\n\xe9\nb\n"), ["a", "!2", "b"]);
    assert_eq!(message(&text_lines(), "a\nb").unwrap(), "a\nb");
}

#[test]
fn a_raw_file_is_one_row_of_unchanged_bytes() {
    let raw = decoding(Format::Raw, schema(&[("payload", Binary)]));
    for (bytes, hex) in [(&b"\xff\xfe\n\0"[..], "fffe0a00"), (b"", "")] {
        let mut decoder = open(&raw, bytes, FilePosition::default()).unwrap();
        assert_eq!(drain(&mut decoder), [(1, Ok(hex.to_owned()))]);
        assert_eq!(drain(&mut open(&raw, bytes, decoder.position()).unwrap()), []);
    }
}

#[test]
fn rows_are_counted_when_no_column_is_used() {
    for (format, text) in
        [(Format::Json, "{}\nx\n{}"), (Format::Csv(CsvOptions::default()), "a\n1\n1,2\n3")]
    {
        let decoding = Decoding::new(format, schema(&[("a", Utf8)]), &[]).unwrap();
        let rows = read(&decoding, text);
        assert_eq!((rows.len(), &*rows[0], &*rows[2]), (3, "", ""));
    }
}

#[test]
fn resuming_after_any_chunk_yields_the_remaining_rows() {
    const ROWS: usize = 5000;
    let note = "é".repeat(300);
    let rows = |row: &dyn Fn(usize) -> String| String::from_iter((0..ROWS).map(row));
    let table = format!("Title\r\nnote;id\r\n{}", rows(&|id| format!("\"{note}\r\n\";{id}\r\n")));
    let object = |id| format!("{{\"id\":{id},\n\"note\":\"{note}\\r\\n\"}}");
    let array =
        format!("[\n\n{}]", rows(&|id| object(id) + if id + 1 < ROWS { ",\n" } else { "" }));
    let csv = Format::Csv(CsvOptions::default());
    let expected: Vec<_> =
        (0..ROWS).map(|id| (2 * id as u64 + 3, Ok(format!("{id}|{note}\r\n")))).collect();

    for (format, bytes) in [
        (csv.clone(), table.clone().into_bytes()),
        (csv.clone(), format!("\u{feff}{table}").into_bytes()),
        (csv, utf16(&table)),
        (Format::Json, format!("\n\n{}", rows(&|id| object(id) + "\n")).into_bytes()),
        (Format::Json, array.into_bytes()),
    ] {
        let decoding = notes(format);
        let (mut position, mut all, mut chunks) = (FilePosition::default(), Vec::new(), 0);
        loop {
            let mut decoder = open(&decoding, &bytes, position).unwrap();
            let Some(chunk) = decoder.next_chunk().unwrap() else { break };
            all.extend(chunk.lines.iter().copied().zip(super::outcomes(&chunk.decoded)));
            (position, chunks) = (decoder.position(), chunks + 1);
        }
        assert!(chunks > 2 && all == expected, "{chunks} chunks, {} rows", all.len());
        let cut = open(&decoding, &bytes[..bytes.len() / 2], position);
        assert!(matches!(cut, Err(FormatError::Shrunk)));
    }
}

#[test]
fn frames_do_not_depend_on_how_much_has_been_read() {
    const JSON: &[&str] = &[
        "{\"a\":",
        "{\"a\":-1.5e3}",
        "{",
        "}",
        "[",
        "]",
        ",",
        "\"",
        "\"\\ud83d\\ude00é\"",
        "true",
        "\n",
        "\n  ",
        "\r",
        " ",
    ];
    const CSV: &[&str] = &["a", "Total,1", ",", "\"", "\"\"", "\n", "\r", " "];
    let layout = csv::Layout::by_position(&schema(&[("a", Utf8), ("b", Utf8)]), b',');
    let framers: [(Box<dyn Framer>, _); 4] = [
        (Box::new(json::Objects::OnLines), JSON),
        (Box::new(json::Objects::Packed), JSON),
        (Box::new(csv::Rows::new(&layout)), CSV),
        (Box::new(plain::Lines), CSV),
    ];
    let mut dice = Dice::new(2);
    for (mut framer, pieces) in framers {
        for _ in 0..5000 {
            let text = dice.pick(&pieces[..3]).to_owned() + &dice.text(pieces, 10);
            let text = &text.as_bytes()[dice.below(2).min(text.len() - 1)..];
            let whole = framer.frame(Window::whole(text)).unwrap();
            assert!(whole.next > 0);
            for length in 1..=text.len() {
                let frame = framer.frame(Window { text: &text[..length], is_last: false });
                let shown = text.escape_ascii();
                assert!(frame.is_none_or(|frame| frame == whole), "{length} bytes of {shown}");
            }
        }
    }
}

#[test]
fn an_overlong_line_fails_alone() {
    let long = "x".repeat(MAX_RECORD_BYTES + 3);
    assert_eq!(read(&text_lines(), format!("a\n{long}\r\nb\n")), ["a", "!2", "b"]);
    assert_fails(message(&text_lines(), &long), "limit of 64 MiB");

    let raw = decoding(Format::Raw, schema(&[("payload", Binary)]));
    let chunk = open(&raw, long.as_bytes(), FilePosition::default()).unwrap().next_chunk();
    assert!(matches!(chunk, Err(FormatError::RecordTooLong { line: 1 })));
}

#[test]
fn a_stray_quote_in_a_large_file_costs_one_row() {
    let rows = format!("2,{}\n", "x".repeat(1 << 20)).repeat(65);
    let text = format!("id,note\n1,\"stray\n2,next\n{rows}");
    let csv = notes(Format::Csv(CsvOptions::default()));
    let mut decoder = open(&csv, text.as_bytes(), FilePosition::default()).unwrap();
    let mut next = || super::outcomes(&decoder.next_chunk().unwrap().unwrap().decoded).remove(0);
    assert_fails(next(), "nothing closes it");
    assert_eq!(next().unwrap(), "2|next");
}
