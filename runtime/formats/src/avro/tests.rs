use serde_json::{Value as Json, json};

use super::AvroSchema;
use super::read::Cursor;
use crate::testing::Dice;
use crate::value::Value;

fn schema(json: &Json) -> AvroSchema {
    AvroSchema::parse(&json.to_string()).unwrap()
}

fn read(schema: &AvroSchema, bytes: &[u8]) -> Result<String, String> {
    let datum = Cursor::new(&schema.parsed, bytes).datum();
    datum.map(|value| value.to_json()).map_err(|misfit| misfit.to_string())
}

fn written(schema: &AvroSchema, value: &Json) -> Vec<u8> {
    let mut out = Vec::new();
    schema.write(Value::from_json(value), false, &mut out).unwrap();
    out
}

fn tree() -> AvroSchema {
    schema(&json!({"type": "record", "name": "Tree", "namespace": "t", "fields": [
        {"name": "label", "type": ["null", "long", "string"]},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "children", "type": {"type": "map", "values": "Tree"}},
    ]}))
}

#[test]
fn the_examples_of_the_specification_hold_both_ways() {
    let record = json!({"type": "record", "name": "test", "fields": [
        {"name": "a", "type": "long"}, {"name": "b", "type": "string"},
    ]});
    let cases: [(Json, Json, &[u8]); 6] = [
        (json!("long"), json!(-64), b"\x7f"),
        (json!("long"), json!(64), b"\x80\x01"),
        (record, json!({"a": 27, "b": "foo"}), b"\x36\x06foo"),
        (json!({"type": "array", "items": "long"}), json!([3, 27]), b"\x04\x06\x36\x00"),
        (json!(["null", "string"]), json!(null), b"\x00"),
        (json!(["null", "string"]), json!("a"), b"\x02\x02a"),
    ];
    for (kind, value, bytes) in cases {
        assert_eq!(written(&schema(&kind), &value), bytes);
        assert_eq!(read(&schema(&kind), bytes), Ok(value.to_string()));
    }
}

#[test]
fn a_block_may_state_its_size() {
    let longs = schema(&json!({"type": "array", "items": "long"}));
    assert_eq!(read(&longs, b"\x03\x04\x06\x36\x02\x02\x00").unwrap(), "[3,27,1]");
}

#[test]
fn a_few_bytes_cannot_ask_for_endless_values_or_depth() {
    let nulls = schema(&json!({"type": "array", "items": "null"}));
    assert!(
        read(&nulls, b"\xfe\xff\xff\xff\xff\xff\xff\x7f\x00")
            .unwrap_err()
            .contains("values for each byte")
    );
    let endless =
        schema(&json!({"type": "record", "name": "R", "fields": [{"name": "r", "type": "R"}]}));
    assert!(read(&endless, b"").unwrap_err().contains("nested more than 100 deep"));
}

#[test]
fn a_datum_that_is_cut_off_fails_and_one_that_is_garbled_never_panics() {
    let leaf = json!({"label": "leaf", "price": -1.28, "children": {}});
    let value = json!({"label": 7, "price": 1.28, "children": {"a": leaf}});
    let (tree, mut dice) = (tree(), Dice::new(1));
    let whole = written(&tree, &value);
    assert_eq!(read(&tree, &whole), Ok(value.to_string()));
    assert!((0..whole.len()).all(|length| read(&tree, &whole[..length]).is_err()));

    let failures = (0..2000).filter(|_| {
        let mut garbled = whole.clone();
        garbled[dice.below(whole.len())] = dice.bits() as u8;
        read(&tree, &garbled).is_err()
    });
    assert!((1..2000).contains(&failures.count()));
}

#[test]
fn a_bad_schema_is_refused_with_its_cause() {
    let field = |field: Json| json!({"type": "record", "name": "R", "fields": [field]}).to_string();
    let cases = [
        ("{".to_owned(), "not JSON"),
        (field(json!({"name": "a", "type": "lnog"})), "field `a`: the type `lnog` is not defined"),
        (field(json!({"name": "a", "type": [null, "long"]})), "names of types go in quotes"),
        (field(json!({"name": "a", "type": "long", "default": "x"})), "not of the field's type"),
        (field(json!({"name": "a", "type": "R", "default": {}})), "not of the field's type"),
    ];
    for (text, expected) in cases {
        let reason = AvroSchema::parse(&text).unwrap_err().to_string();
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
fn types_that_double_at_each_level_are_spelt_out_only_so_far() {
    let doubling = (0..40).fold((json!("int"), json!("int")), |(defined, name), level| {
        let fields = json!([{"name": "a", "type": defined}, {"name": "b", "type": name}]);
        let name = format!("R{level}");
        (json!({"type": "record", "name": name, "fields": fields}), json!(name))
    });
    let columns = schema(&doubling.0).columns();
    assert_eq!(*columns[1].data_type(), crate::json_type());
}
