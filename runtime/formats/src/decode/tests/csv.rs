use arrow::datatypes::DataType::{self, Float64, Int64, Utf8};

use super::{assert_fails, decoding, message, read, refusal};
use crate::testing::{TIMESTAMP, schema};
use crate::{CsvOptions, Decoding, Format};

fn with(options: CsvOptions) -> Decoding {
    decoding(Format::Csv(options), schema(&[("name", Utf8), ("temp", Float64)]))
}

fn readings() -> Decoding {
    with(CsvOptions::default())
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    for text in [
        "name,temp\na,1.5\nb,\n",
        "\u{feff}name,temp\r\na,1.5\r\n\r\n,\r\n  \r\nb,",
        "name,temp\ra,1.5\rb,\r",
        "\"name\",\"temp\"\n\"a\",\"1.5\"\n\"b\",\"\"\n",
        "Name , TEMP\na , 1.5\n \"b\" , \n",
        "sep=;\n\"Report, 2025\n\ntemp;note;name\n1,5;x,y;a\n;;b\n;;\n",
        "name\tnote\ttemp\na\t\t1.5\nb\t\"x\ny\"\t\n",
        "name|temp|\na|1.5|\nb||\n",
        "NAME,name,temp\nx,a,1.5\nx,b,\n",
    ] {
        assert_eq!(read(&readings(), text), ["a|1.5", "b|∅"], "{text}");
    }
    for empty in ["", "\n", "name,temp"] {
        assert_eq!(read(&readings(), empty), [""; 0]);
    }
}

#[test]
fn quotes_keep_text_as_it_is() {
    let text = "name,temp\n\" a,\"\"b\"\"\r\n\"\"\"\"\",1\n5\" nail,2\nx,y\n";
    assert_eq!(read(&readings(), text), [" a,\"b\"\r\n\"\"|1.0", "5\" nail|2.0", "!5"]);
}

#[test]
fn a_bad_row_fails_alone() {
    for bad in ["a", "a,1,2", "\"a,1", "a,\"1", "\"a\"b,1", "a,warm"] {
        let text = format!("name,temp\n{bad}\nb,2\n\"c\",3\n{bad}\nd,4\n");
        assert_eq!(read(&readings(), text), ["!2", "b|2.0", "c|3.0", "!5", "d|4.0"], "{bad}");
    }
}

#[test]
fn two_stray_quotes_do_not_silently_join_rows() {
    let text = "id,name,temp\n1,\"a,1\n2,b,2\n3,nail 5\",3\n4,\"d,\ne,\nf\",4\n";
    assert_eq!(read(&readings(), text), ["!2", "d,\ne,\nf|4.0"]);
}

#[test]
fn a_header_that_does_not_fit_is_explained() {
    let missing = refusal(&readings(), "Weather\nname;celsius\na;1\n");
    assert!(missing.contains("line 2, lacks `temp` and has `name`, `celsius`"), "{missing}");
    assert!(refusal(&readings(), "name,temp,temp\n").contains("more than one column `temp`"));
    let semicolons = with(CsvOptions { delimiter: Some(b';'), ..CsvOptions::default() });
    assert!(refusal(&semicolons, "name,temp\n").contains("has `name,temp`"));
}

#[test]
fn without_a_header_cells_go_by_position() {
    let positional = with(CsvOptions { header: Some(false), ..CsvOptions::default() });
    assert_eq!(read(&positional, "a;1\nb;2\n"), ["a|1.0", "b|2.0"]);
    assert_eq!(message(&readings(), "a,1\r\n").unwrap(), "a|1.0");
    assert_fails(message(&readings(), "a,1\nb,2"), "several lines");
    assert_fails(message(&readings(), "a"), "expected 2 cells, but the row has 1");
}

#[test]
fn spellings_of_null_are_declared() {
    assert_fails(message(&readings(), "a,NA"), "`csv.nulls`");
    assert_eq!(message(&readings(), "NA,1").unwrap(), "NA|1.0");
    let declared = with(CsvOptions { nulls: vec!["NA".into()], ..CsvOptions::default() });
    assert_eq!(message(&declared, "NA,NA").unwrap(), "∅|∅");
}

#[test]
fn a_separator_in_a_number_is_never_guessed() {
    let temps = |cells: &str| {
        let rows: String = cells.split(' ').map(|cell| format!("a;{cell}\n")).collect();
        read(&readings(), format!("name;temp\n{rows}")).join(" ").replace("a|", "")
    };
    assert_eq!(temps("1,234 1.234"), "!2 1.234");
    assert_eq!(temps("1,234 1.234 -0,125"), "1.234 !3 -0.125");
    assert_eq!(temps("1,234 12,5 12.5"), "!2 12.5 12.5");
    assert_eq!(temps("1.234,5 1,234.5 1,234,567"), "!2 !3 !4");

    let only =
        |data_type| decoding(Format::Csv(CsvOptions::default()), schema(&[("x", data_type)]));
    assert_eq!(message(&only(Int64), "12.0").unwrap(), "12");
    assert_fails(message(&only(Int64), "12.000"), "ambiguous");
    assert_fails(message(&only(TIMESTAMP), "45688.25"), "ambiguous");
}

#[test]
fn a_last_row_of_totals_is_not_data() {
    assert_eq!(
        read(&readings(), "name,temp\nTotal,1\nb,2\nTotal,3\n,\n"),
        ["Total|1.0", "b|2.0", "!4"]
    );
    assert_eq!(read(&readings(), "name,temp\n\"Total\",3\n"), ["Total|3.0"]);
}

#[test]
fn what_csv_cannot_hold_is_refused() {
    let halves = schema(&[("half", DataType::Float16)]);
    let error = Decoding::new(Format::Csv(CsvOptions::default()), halves, &[]).unwrap_err();
    assert!(error.to_string().contains("cannot hold the column `half`"));
    let quote = Format::Csv(CsvOptions { delimiter: Some(b'"'), ..CsvOptions::default() });
    assert!(Decoding::new(quote, schema(&[]), &[]).is_err());
}
