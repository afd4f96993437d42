use std::sync::Arc;

use arrow::array::*;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type, IntervalMonthDayNano, TimeUnit};
use chrono::{DateTime, SecondsFormat};
use serde_json::{Value, json};

use crate::testing::{Dice, fields, schema};
use crate::{CsvOptions, Decoding, Encoding, Format};

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let nullable = columns.into_iter().map(|(name, array)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(nullable).unwrap()
}

fn file(format: Format, rows: &RecordBatch) -> String {
    let encoding = Encoding::rows(format, rows.schema()).unwrap();
    let mut out = encoding.file_header();
    encoding.append_to_file(rows, &mut out);
    String::from_utf8(out).unwrap()
}

fn values(format: Format, array: impl Array + 'static) -> Vec<String> {
    let rows = batch(vec![("x", make_array(array.into_data()))]);
    let records = Encoding::value(format, rows.schema()).unwrap().messages(&rows).unwrap().records;
    records.iter().map(|record| String::from_utf8(record.to_vec()).unwrap()).collect()
}

fn csv() -> Format {
    Format::Csv(CsvOptions::default())
}

fn random_rows(dice: &mut Dice) -> RecordBatch {
    const PIECES: &[&str] =
        &["a", " ", ",", "\"", "\\", "\n", "\r", "\u{1}", "é", "😀", "a longer stretch"];
    fn column<T>(
        dice: &mut Dice,
        value: impl Fn(&mut Dice) -> T,
    ) -> impl Iterator<Item = Option<T>> {
        (0..300).map(move |_| (!dice.one_in(3)).then(|| value(dice)))
    }
    let signed = |dice: &mut Dice| dice.bits().cast_signed() >> dice.below(64);
    let text = |dice: &mut Dice| dice.pick(PIECES).to_owned() + &dice.text(PIECES, 8);
    let time = |dice: &mut Dice| {
        let unit = dice.pick(&[1, 1_000, 1_000_000, 1_000_000_000]);
        signed(dice) / unit * unit
    };
    let decimals = Decimal128Array::from_iter(column(dice, |dice| i128::from(signed(dice))));
    batch(vec![
        ("int", Arc::new(Int64Array::from_iter(column(dice, signed)))),
        (
            "float",
            Arc::new(Float64Array::from_iter(column(dice, |dice| signed(dice) as f64 / 7.0))),
        ),
        ("a \"text\"", Arc::new(StringArray::from_iter(column(dice, text)))),
        ("at", Arc::new(TimestampNanosecondArray::from_iter(column(dice, time)))),
        ("decimal", Arc::new(decimals.with_precision_and_scale(30, 4).unwrap())),
        (
            "day",
            Arc::new(Date32Array::from_iter(column(dice, |dice| {
                dice.below(99_999) as i32 - 50_000
            }))),
        ),
        ("bytes", Arc::new(BinaryArray::from_iter(column(dice, text)))),
    ])
    .slice(7, 290)
}

#[test]
fn json_is_what_serde_json_and_chrono_would_write() {
    let rows = random_rows(&mut Dice::new(3)).project(&[0, 1, 2, 3]).unwrap();
    let column = |index: usize| rows.column(index).to_data();
    let ints = Int64Array::from(column(0));
    let floats = Float64Array::from(column(1));
    let texts = StringArray::from(column(2));
    let times = TimestampNanosecondArray::from(column(3));
    let rfc3339 =
        |nanos| DateTime::from_timestamp_nanos(nanos).to_rfc3339_opts(SecondsFormat::AutoSi, true);
    let expected = ints.iter().zip(&floats).zip(&texts).zip(&times).map(|(((int, float), text), at)| {
        json!({"int": int, "float": float, "a \"text\"": text, "at": at.map(rfc3339)})
    });
    let written = file(Format::Json, &rows);
    let written = written.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(Vec::from_iter(written), Vec::from_iter(expected));
}

#[test]
fn what_is_written_reads_back_the_same() {
    let rows = random_rows(&mut Dice::new(4));
    for format in [Format::Json, csv()] {
        let records =
            Encoding::rows(format.clone(), rows.schema()).unwrap().messages(&rows).unwrap().records;
        let decoding = Decoding::new(format, rows.schema(), &Vec::from_iter(0..7)).unwrap();
        let decoded = decoding.messages().decode(&records).unwrap();
        assert_eq!(decoded.failures, []);
        assert_eq!(decoded.rows, rows);
    }
}

#[test]
fn every_type_that_an_expression_yields_has_json() {
    let text = StringArray::from(vec![Some("a"), None]);
    let number = Int32Array::from(vec![Some(90), None]);
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]);
    let item = Arc::clone(&fields(&[("item", DataType::Int32)])[0]);
    let zoned = DataType::Timestamp(TimeUnit::Millisecond, Some("Asia/Tokyo".into()));
    let dictionary = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
    let as_type = |array: &dyn Array, data_type| cast(array, &data_type).unwrap();

    let mut map = MapBuilder::new(None, Int32Builder::new(), BooleanBuilder::new());
    map.keys().append_value(1);
    map.values().append_value(true);
    map.append(true).and_then(|()| map.append(false)).unwrap();
    let interval =
        IntervalMonthDayNanoArray::from(vec![Some(IntervalMonthDayNano::new(1, 2, 0)), None]);
    let millis = TimestampMillisecondArray::from(vec![Some(-1), None]).with_data_type(zoned);

    let cases: Vec<(ArrayRef, &str)> = vec![
        (Arc::new(NullArray::new(2)), "null"),
        (Arc::new(Float64Array::from(vec![f64::NAN, f64::INFINITY])), "null"),
        (as_type(&text, DataType::Utf8View), r#""a""#),
        (as_type(&text, DataType::LargeUtf8), r#""a""#),
        (as_type(&text, dictionary), r#""a""#),
        (as_type(&text, DataType::BinaryView), r#""YQ==""#),
        (as_type(&number, DataType::UInt8), "90"),
        (as_type(&number, DataType::Float16), "90.0"),
        (as_type(&number, DataType::Decimal256(50, 1)), "90.0"),
        (as_type(&number, DataType::Decimal128(5, -1)), "90"),
        (as_type(&number, DataType::Time32(TimeUnit::Second)), r#""00:01:30""#),
        (as_type(&number, DataType::Duration(TimeUnit::Second)), r#""PT90S""#),
        (Arc::new(Date64Array::from(vec![Some(86_400_000), None])), r#""1970-01-02""#),
        (Arc::new(millis), r#""1969-12-31T23:59:59.999Z""#),
        (Arc::new(interval), r#""1 mons 2 days""#),
        (as_type(&list, DataType::FixedSizeList(item.clone(), 2)), "[1,null]"),
        (as_type(&list, DataType::ListView(item)), "[1,null]"),
        (Arc::new(list), "[1,null]"),
        (Arc::new(map.finish()), r#"{"1":true}"#),
    ];
    for (array, expected) in cases {
        assert_eq!(values(Format::Json, array.slice(1, 1)), ["null"], "{}", array.data_type());
        assert_eq!(values(Format::Json, array), [expected, "null"]);
    }
}

#[test]
fn csv_is_quoted_only_where_it_must_be() {
    let texts = StringArray::from(vec![Some("a"), Some("a,\"b\"\n"), Some(" a"), Some(""), None]);
    let numbers = Int8Array::from(vec![None, Some(1), Some(2), Some(3), None]);
    let rows = batch(vec![("x,y", Arc::new(texts)), ("n", Arc::new(numbers))]);
    assert_eq!(file(csv(), &rows), "\"x,y\",n\na,\n\"a,\"\"b\"\"\n\",1\n\" a\",2\n\"\",3\n\"\",\n");
    let options =
        CsvOptions { delimiter: Some(b';'), header: Some(false), nulls: vec!["NA".into()] };
    assert_eq!(file(Format::Csv(options), &rows.slice(0, 1)), "a;NA\n");
}

#[test]
fn a_struct_value_is_the_whole_record() {
    let columns: Vec<ArrayRef> =
        vec![Arc::new(Int8Array::from(vec![1, 2])), Arc::new(StringArray::from(vec!["a", "b"]))];
    let fields = fields(&[("n", DataType::Int8), ("s", DataType::Utf8)]);
    let structs = StructArray::new(fields, columns, Some(vec![true, false].into()));
    assert_eq!(values(Format::Json, structs.clone()), [r#"{"n":1,"s":"a"}"#, "null"]);
    assert_eq!(values(csv(), structs.clone()), ["1,a", "\"\","]);
    let nested = batch(vec![("x", Arc::new(structs.slice(0, 1)))]);
    assert_eq!(file(csv(), &nested), "x\n\"{\"\"n\"\":1,\"\"s\"\":\"\"a\"\"}\"\n");
}

#[test]
fn text_and_raw_write_one_column_as_it_is() {
    let numbers = batch(vec![("x", Arc::new(Float32Array::from(vec![Some(0.1), None])))]);
    assert_eq!(file(Format::Text, &numbers), "0.1\n\n");
    let bytes = batch(vec![("x", Arc::new(BinaryArray::from_vec(vec![b"a\0", b"\"b"])))]);
    assert_eq!(file(Format::Raw, &bytes), "a\0\"b");

    let refusal = |format, schema| Encoding::rows(format, schema).unwrap_err().to_string();
    let two = schema(&[("a", DataType::Utf8), ("b", DataType::Utf8)]);
    assert!(refusal(Format::Text, two).contains("exactly one column"));
    assert!(refusal(Format::Raw, numbers.schema()).contains("cast it to a string"));
    let list = schema(&[("a", DataType::new_list(DataType::Utf8, true))]);
    assert!(refusal(Format::Text, list).contains("use the format json"));
}
