use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, StringArray, TimestampSecondArray};
use arrow::datatypes::DataType::{self, Date32, Decimal128, Float32, Int8, Int64, Struct, Utf8};
use arrow::datatypes::Field;

use super::{Slot, TIMESTAMP, Value, convert_column, values_of};
use crate::testing::fields;
use crate::{Rules, json_type, map_type};

/// What each value becomes in a column of this type, or the reason why it fails.
fn converted(column: &ArrayRef, data_type: DataType, rules: &Rules) -> Vec<String> {
    let (field, mut failures) = (rules.attach(Field::new("c", data_type, true)), Vec::new());
    let array = convert_column(column, &Slot::of(&field), &mut failures).unwrap();
    assert_eq!(array.data_type(), field.data_type());
    let mut outcomes = Vec::from_iter(values_of(&array).unwrap().iter().map(Value::to_string));
    failures.into_iter().for_each(|failure| outcomes[failure.index] = failure.reason);
    outcomes
}

fn texts(texts: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(texts))
}

#[test]
fn numbers_change_their_type_only_if_they_fit() {
    let none = Rules::default();
    let integers: ArrayRef = Arc::new(Int64Array::from(vec![Some(127), None, Some(128)]));
    assert_eq!(
        converted(&integers, Int8, &none),
        ["127", "null", "column `c`: `128` is out of range for its type"]
    );
    let floats = || Arc::new(Float64Array::from(vec![2.0, 2.345, 1e300])) as ArrayRef;
    assert_eq!(
        converted(&floats(), Int64, &none)[..2],
        ["2", "column `c`: `2.345` is not an integer"]
    );
    assert_eq!(converted(&floats(), Decimal128(4, 2), &none)[..2], ["2.00", "2.35"]);
    for narrow in [Int64, Float32, Decimal128(38, 0)] {
        assert!(converted(&floats(), narrow, &none)[2].contains("out of range"));
    }
}

#[test]
fn times_keep_their_instant_or_fail() {
    let seconds =
        || Arc::new(TimestampSecondArray::from(vec![-86_400, 1, 253_402_300_799])) as ArrayRef;
    let times = converted(&seconds(), TIMESTAMP, &Rules::default());
    assert_eq!(times[..2], ["1969-12-31T00:00:00Z", "1970-01-01T00:00:01Z"]);
    assert!(times[2].contains("`9999-12-31T23:59:59Z` is not within the years"));
    let dates = converted(&seconds(), Date32, &Rules::default());
    assert_eq!(dates[..2], ["1969-12-31", "column `c`: `1970-01-01T00:00:01Z` is not a date"]);
}

#[test]
fn a_number_is_a_count_of_days_only_if_that_gives_a_year_of_four_digits() {
    let numbers = [20_119, 20_250_131, 1_738_281_600, 1_738_281_600_000, 1_738_281_601];
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(numbers));
    let dates = converted(&numbers, Date32, &Rules::default());
    assert_eq!(dates[..4], ["2025-01-31"; 4]);
    assert_eq!(dates[4], "column `c`: `1738281601` is not a date");
}

#[test]
fn a_name_in_another_case_never_takes_the_value_of_its_namesake() {
    let both = Struct(fields(&[("T", Int64), ("t", Int64), ("Other", Int64)]));
    let records = converted(&texts(&[r#"{"t": 1, "other": 2}"#]), both, &Rules::default());
    assert_eq!(records, [r#"{"T":null,"t":1,"Other":2}"#]);
}

#[test]
fn text_does_not_overflow_and_keys_do_not_merge() {
    let none = Rules::default();
    assert_eq!(
        converted(&texts(&["-inf", "1e999"]), Float32, &none),
        ["-inf", "column `c`: `1e999` is out of range for its type"]
    );
    let maps = texts(&[r#"{"1": 1, "02": 2}"#, r#"{"1": 1, "01": 2}"#]);
    assert_eq!(
        converted(&maps, map_type(Int64, Int64), &none),
        [r#"{"1":1,"2":2}"#, "column `c`: the map repeats a key"]
    );
}

#[test]
fn json_text_fills_json_and_nested_columns() {
    let none = Rules::default();
    let documents =
        || texts(&[r#"{ "A": [1, 2], "s": "x \" y", "n": 1.000000000000000000001 }"#, "no"]);
    let json = converted(&documents(), json_type(), &none);
    assert_eq!(json[0], r#"{"A":[1,2],"s":"x \" y","n":1.000000000000000000001}"#);
    assert!(json[1].contains("`no` is not JSON"));
    let record = Struct(fields(&[("a", DataType::new_list(Utf8, true)), ("b", Int8)]));
    assert_eq!(converted(&documents(), record, &none)[0], r#"{"a":["1","2"],"b":null}"#);
    assert_eq!(converted(&texts(&[r#"{"7":"8"}"#]), map_type(Int8, Int8), &none), [r#"{"7":8}"#]);
}

#[test]
fn the_rules_of_a_column_hold() {
    let day_first = Rules { time_format: Some("%d/%m/%Y".into()), ..Rules::default() };
    assert_eq!(converted(&texts(&["01/02/2027"]), Date32, &day_first), ["2027-02-01"]);
    let short = Rules { max_size: Some(2), ..Rules::default() };
    assert_eq!(
        converted(&texts(&["ab", "abc"]), Utf8, &short),
        ["ab", "column `c`: `abc` is not at most 2 bytes long"]
    );
    let item = Rules { is_required: true, ..Rules::default() };
    let set = Rules { is_set: true, parts: vec![item], ..short };
    let sets = converted(
        &texts(&["[1,2]", "[1,1]", "[1,2,3]", "[null]"]),
        DataType::new_list(Int8, true),
        &set,
    );
    for (outcome, expected) in sets.iter().zip(["[1,2]", "repeats", "more than the 2", "optional"])
    {
        assert!(outcome.contains(expected), "{outcome}");
    }
}
