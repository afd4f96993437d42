use arrow::datatypes::DataType::{self, Int64, Utf8};

use super::{assert_fails, decoding, message, read, refusal};
use crate::testing::{fields, schema};
use crate::{Decoding, Format};

fn ids() -> Decoding {
    decoding(Format::Json, schema(&[("id", Int64)]))
}

#[test]
fn a_reason_names_the_column_and_the_value() {
    let stop = DataType::Struct(fields(&[("minutes", DataType::Int8)]));
    let trips = decoding(Format::Json, schema(&[("stops", DataType::new_list(stop, true))]));
    for (record, reason) in [
        (r#"{"stops":[{},{"minutes":300}]}"#, "column `stops[1].minutes`: `300` is out of range"),
        (r#"{"stops":[{"minutes":1.5}]}"#, "`1.5` is not an integer"),
        (r#"{"stops":"none"}"#, r#"column `stops`: `"none"` is not an array"#),
        (r#"{"stops":[{"minutes":"#, "in column `stops[0].minutes`: the record is cut short"),
        (r#"{"stops":[]} x"#, "at byte 14, `x`: more text follows the value"),
        ("[1]", "`[1]` is not a JSON object"),
        ("", "the record is empty"),
    ] {
        assert_fails(message(&trips, record), reason);
    }
    assert_fails(
        message(&decoding(Format::Json, schema(&[("s", Utf8)])), b"{\"s\":\"\xe9\"}"),
        "`s`",
    );
}

#[test]
fn another_letter_case_matches_only_where_one_column_fits() {
    let columns = schema(&[("userId", Int64), ("ab", Int64), ("AB", Int64)]);
    let all = decoding(Format::Json, columns.clone());
    assert_eq!(message(&all, r#"{"USERID":1,"Ab":2,"AB":3}"#).unwrap(), "1|∅|3");
    let one = Decoding::new(Format::Json, columns, &[1]).unwrap();
    assert_eq!(message(&one, r#"{"AB":3}"#).unwrap(), "∅");
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!(r#"{{"x":{}{},"id":1}}"#, "[".repeat(depth), "]".repeat(depth));
    assert_eq!(message(&ids(), nested(200)).unwrap(), "1");
    assert_fails(message(&ids(), nested(202)), "recursion limit");
}

#[test]
fn every_layout_of_a_file_gives_the_same_rows() {
    for text in [
        "{\"id\":1}\n{\"id\":2}\n",
        "\u{feff}\r\n{\"id\":1} \r\n \t\r\n  {\"id\":2}",
        "{\"id\":1}\r{\"id\":2}\r",
        "{\"id\":1}{\"id\":2}",
        "{\"id\":1},\n{\"id\":2},\n",
        "[{\"id\":1,\"x\":\"]},{\"},{\"id\":2}]",
        "[\n  {\n    \"id\": 1\n  },\n  {\n    \"id\": 2\n  }\n]\n",
        "{\n\"x\": [\n{\"id\": 9}\n],\n\"id\": 1\n}\n{\n\"id\": 2\n}",
        "{\"x\": {}\n, \"id\": 1}\n{\"id\":2}",
    ] {
        assert_eq!(read(&ids(), text), ["1", "2"], "{text}");
    }
    for empty in ["", "\n", "[]", "[\n]\n"] {
        assert_eq!(read(&ids(), empty), [""; 0]);
    }
}

#[test]
fn a_broken_line_costs_that_line_only() {
    for broken in
        ["{", "{\"id\":", "{\"id\":[", "{\"x\":\"a", "{\"id\":1} x", "}", "[1,2]", "[INFO] up", "7"]
    {
        let text = format!("{broken}\n{{\"id\":1}}\n{broken}\n{broken}\n{{\"id\":2}}\n{broken}");
        assert_eq!(read(&ids(), text), ["!1", "1", "!3", "!4", "2", "!6"], "{broken}");
    }
}

#[test]
fn a_damaged_object_fails_whole_and_alone() {
    let pretty = "{\n  \"id\": 1\n  \"x\": [\n\n    {\"id\": 9}\n  ]\n}\n{\n  \"id\": 2\n}\n";
    assert_eq!(read(&ids(), pretty), ["!1", "2"]);
    let unclosed = "[\n {\n  \"x\": [\n   {\"id\": 9}\n {\n  \"id\": 2\n }\n]";
    assert_eq!(read(&ids(), unclosed), ["!2", "2"]);
    assert_eq!(read(&ids(), "// exported\n[\n  {\"id\": 2}\n]"), ["!1", "2"]);
    assert_eq!(
        read(&ids(), r#"[{"id":1},{"id":tru},7,{"id":2},{"id"#),
        ["1", "!1", "!1", "2", "!1"]
    );
}

#[test]
fn rows_inside_an_outer_object_are_not_read_as_nulls() {
    assert!(refusal(&ids(), r#"{"count":1,"items":[{"x":0,"id":1}]}"#).contains("key `items`"));
    assert_eq!(read(&ids(), r#"{"items":[{"id":9}],"id":1}"#), ["1"]);
}
