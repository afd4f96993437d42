use arrow::datatypes::{DataType, Field, Schema};
use chrono::{DateTime, FixedOffset};

use super::{assert_fails, decoding, message};
use crate::testing::{Dice, TIMESTAMP, schema};
use crate::{Format, Rules, parse_timestamp};

fn value(data_type: &DataType, json: &str) -> Result<String, String> {
    let decoding = decoding(Format::Json, schema(&[("x", data_type.clone())]));
    message(&decoding, format!("{{\"x\":{json}}}"))
}

#[test]
fn values_keep_their_digits() {
    for (data_type, json, expected) in [
        (DataType::Int64, "9007199254740993.0", "9007199254740993"),
        (DataType::UInt64, "1.8446744073709551615e19", "18446744073709551615"),
        (DataType::UInt32, "4294967295", "4294967295"),
        (DataType::Float32, "0.1", "0.1"),
        (DataType::Decimal128(30, 2), "12345678901234567890123.455", "12345678901234567890123.46"),
        (DataType::Utf8, "1.50", "1.50"),
        (DataType::Binary, "\"AP8=\"", "00ff"),
        (DataType::Date32, "\"9999-12-31\"", "9999-12-31"),
        (DataType::Date32, "\"1969-12-31 00:00:00\"", "1969-12-31"),
        (DataType::Date32, "20250131", "2025-01-31"),
        (TIMESTAMP, "1738326896.000000001", "2025-01-31T12:34:56.000000001"),
    ] {
        assert_eq!(value(&data_type, json).as_deref(), Ok(expected));
    }
}

#[test]
fn values_that_would_change_fail() {
    for (data_type, json, reason) in [
        (DataType::Int64, "9007199254740993.5", "not an integer"),
        (DataType::Int64, "1e-30", "not an integer"),
        (DataType::Int64, "1e400", "out of range"),
        (DataType::Int64, "\"\"", "not an integer"),
        (DataType::UInt8, "-1", "out of range"),
        (DataType::Float32, "1e39", "out of range"),
        (DataType::Decimal128(4, 2), "100", "out of range"),
        (DataType::Decimal128(4, 2), "\"x\"", "not a number"),
        (DataType::Binary, "\"*\"", "not base64"),
        (DataType::Date32, "\"2025-01-31 10:00\"", "not a whole day"),
    ] {
        assert_fails(value(&data_type, json), reason);
    }
}

#[test]
fn spellings_of_a_time_agree() {
    // date -u -d '2025-01-31 13:04' +%s
    for text in [
        "2025-01-31T13:04:00Z",
        "2025-01-31 13:04:00.0000000009",
        " 2025-01-31 13:04 ",
        "2025-01-31T14:34+01:30",
        "2025-01-31 08:04:00-05",
        "2025/1/31 13:04:00 UTC",
        "31 Jan 2025 13:04",
        "31-JAN-2025 13:04",
        "January 31, 2025, 1:04 PM",
        "Fri, 31 Jan 2025 13:04:00 GMT",
        "31/Jan/2025:15:04:00 +0200",
        "1738328640",
        "1738328640000",
        "1738328640000000",
        "1738328640000000000",
        "1.73832864e9",
    ] {
        assert_eq!(parse_timestamp(text), Ok(1_738_328_640_000_000_000), "{text}");
    }
    assert_eq!(parse_timestamp("1970-01-02"), Ok(86_400_000_000_000));
    assert_eq!(parse_timestamp("1970-01-01 12:00 am"), Ok(0));
    assert_eq!(parse_timestamp("-1.5"), Ok(-1_500_000_000));
}

#[test]
fn doubtful_times_fail() {
    for (text, reason) in [
        ("01/02/2025", "ambiguous"),
        ("31.01.2025 10:00", "ambiguous"),
        ("25-01-31", "ambiguous"),
        ("20250131", "ambiguous"),
        ("9999-12-31", "outside the years"),
        ("31-Jan-25", "not a date"),
        ("2025-02-30", "not a date"),
        ("2025-01-31 24:00", "not a date"),
        ("2025-01-31 10:00 EST", "not a date"),
        ("NaN", "not a date"),
        ("", "not a date"),
    ] {
        assert_fails(parse_timestamp(text).map(|nanos| nanos.to_string()), reason);
    }
}

#[test]
fn a_stated_format_reads_its_own_form_and_no_other() {
    let read = |pattern: &str, text: &str| {
        let rules = Rules { time_format: Some(pattern.to_owned()), ..Rules::default() };
        let column = rules.attach(Field::new("x", TIMESTAMP, true));
        let decoding = decoding(Format::Json, Schema::new(vec![column]).into());
        message(&decoding, format!("{{\"x\":\"{text}\"}}"))
    };
    for (pattern, text, expected) in [
        ("%d/%m/%Y", "1/2/2025", "2025-02-01T00:00:00"),
        ("%m/%d/%y %I:%M %p", "01/02/25 12:30 AM", "2025-01-02T00:30:00"),
        ("%Y%m%d%H", "2025013113", "2025-01-31T13:00:00"),
        ("%d.%m.%Y %T%.f%z", "01.02.2025 00:00:01.5+0100", "2025-01-31T23:00:01.500"),
        ("%s", "20250131", "1970-08-23T09:02:11"),
    ] {
        assert_eq!(read(pattern, text).as_deref(), Ok(expected));
    }
    for text in ["2025-02-01", "1/2/25", "1/13/2025", "1/2/2025 10:00"] {
        assert_fails(read("%d/%m/%Y", text), "format, '%d/%m/%Y'");
    }
}

#[test]
fn reads_what_chrono_writes() {
    let mut dice = Dice::new(1);
    for _ in 0..5000 {
        let nanos = dice.bits().cast_signed();
        let zone = FixedOffset::east_opt((dice.below(2800) as i32 - 1400) * 60).unwrap();
        let text = DateTime::from_timestamp_nanos(nanos).with_timezone(&zone).to_rfc3339();
        assert_eq!(parse_timestamp(&text), Ok(nanos), "{text}");
    }
}
