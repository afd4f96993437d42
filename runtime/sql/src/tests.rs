use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use millrace_dataflow::{Batch, Channel};

use crate::*;

fn rows() -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([
        ("n", Arc::new(Int64Array::from(vec![4, 0, i64::MAX])) as ArrayRef, true),
        ("x", Arc::new(Float64Array::from(vec![Some(2.0), Some(0.0), None])), true),
        ("userId", Arc::new(StringArray::from(vec!["7", "seven", "8"])), true),
    ])
    .unwrap()
}

fn parameters() -> Parameters {
    Parameters::from([("name".to_owned(), ScalarValue::from("7' or '1' = '1"))])
}

/// The values of the rows that survive, and the number that do not.
fn evaluate(sql: &str) -> Result<(Vec<String>, usize), SqlError> {
    let expression = Scope::new(rows().schema(), &parameters())?.expression(sql)?;
    let program = Program::new(vec![expression], rows().schema())?;
    let mut rejected = Vec::new();
    let evaluator = program.evaluator(Channel { index: 2, width: 3 })?;
    let (kept, columns) = evaluator.evaluate(Batch::from(rows()), &mut rejected)?;
    let shown = ArrayFormatter::try_new(&columns[0], &FormatOptions::new().with_null("null"))?;
    Ok(((0..kept.len()).map(|row| shown.value(row).to_string()).collect(), rejected.len()))
}

#[test]
fn a_failing_row_fails_alone() {
    let cases: [(&str, &[&str]); 11] = [
        ("8 / n", &["2", "0"]),
        ("n + 1", &["5", "1"]),
        ("n * 2", &["8", "0"]),
        ("1 / x", &["0.5", "null"]),
        ("cast(userId as int)", &["7", "8"]),
        ("case when x <> 0 then 1 / x else 0 end", &["0.5", "0.0", "0.0"]),
        ("n / 0", &[]),
        ("-(-n - 1)", &["5", "1"]),
        ("x * 1e308", &["0.0", "null"]),
        ("round(ln(x))", &["1.0", "null"]),
        ("lpad('é', length(userId) * -1 + 3, '0')", &["0é", "0é"]),
    ];
    for (sql, survivors) in cases {
        let (values, rejected) = evaluate(sql).unwrap();
        assert_eq!(values, survivors, "{sql}");
        assert_eq!(rejected, 3 - survivors.len(), "{sql}");
    }
}

#[test]
fn a_fraction_takes_the_type_of_what_it_meets() {
    for (sql, expected) in [
        ("cast('99999999.99' as decimal(10, 2)) = 99999999.99", "true"),
        ("cast('4.35' as decimal(10, 2)) + 0.1", "4.45"),
        ("cast('-0.05' as decimal(10, 2)) in (1.5, -0.05)", "true"),
        ("cast(0.1 as float) between 0.1 and 0.1", "true"),
    ] {
        assert_eq!(evaluate(sql).unwrap().0[0], expected, "{sql}");
    }
}

/// Each expression gives the text in the first row.
#[track_caller]
fn assert_values(cases: &[(&str, &str)]) {
    let first = |sql| evaluate(sql).map(|(values, _)| values.into_iter().next());
    let wrong = cases.iter().map(|&(sql, expected)| (sql, expected, first(sql)));
    let wrong: Vec<_> =
        wrong.filter(|(_, text, found)| *found != Ok(Some((*text).into()))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn fractions_are_exact_until_they_are_divided() {
    assert_values(&[
        ("(n + 9007199254740989) * 0.908", "8178536923304821.644"),
        ("n * 0.1 * 0.1", "0.04"),
        ("coalesce(n * 0.25, 0.125)", "1.000"),
        ("case when n = 0 then n * 0.5 else x * 1e-20 end", "2e-20"),
        ("n * 0.5 < 1e40", "true"),
        ("n * 0.5 * 3.141592653589793", "6.283185307179586"),
        ("n * 0.25 / 3", "0.3333333333333333"),
        ("n * 1.0 / 3", "1.3333333333333333"),
        ("n * 0.5 * (x / 3)", "1.3333333333333333"),
    ]);
}

#[test]
fn overflow_hides_nowhere() {
    for sql in [
        "9223372036854775807 + 1",
        "4611686018427387904 * 2 + n",
        "-(-9223372036854775807 - 1)",
        "abs(-9223372036854775807 - 1)",
        "array_transform([9223372036854775807], m -> m + n + 1)",
        "[named_struct('a', exp(1000.0 + length(userId)))]",
    ] {
        assert_eq!(evaluate(sql).unwrap().1, 3, "{sql}");
    }
}

#[test]
fn arrows_bind_tightest_and_json_takes_the_type_that_it_is_compared_to() {
    let doc = r#"'{"a": "x", "n": 9007199254740993, "f": "30.5", "t": 1738328640, "s": "[1]"}'"#;
    let cases = [
        ("D->>'a' = 'x'", "true"),
        ("D->'a' in ('x', 'y')", "true"),
        ("D->>'a' || D->>'a'", "xx"),
        ("D->>'n'::bigint + 1", "9007199254740994"),
        ("D->'n' = 9007199254740992", "false"),
        ("D->>'f' > 30 and D->>'f' between 30 and 30.5", "true"),
        ("(D->>'t')::timestamp", "2025-01-31T13:04:00"),
        ("D->>'s'->>0", "1"),
        ("D->'missing' is null", "true"),
        ("try_cast(D->'a' as int)", "null"),
        ("D::struct<a string, f double>", "{a: x, f: 30.5}"),
        ("cardinality(D::json::map<string, json>)", "5"),
    ];
    let cases =
        cases.map(|(sql, expected)| (sql.replace('D', &format!("({doc}::json)")), expected));
    assert_values(&cases.each_ref().map(|(sql, expected)| (sql.as_str(), *expected)));
}

#[test]
fn json_is_built_from_values() {
    assert_values(&[
        ("json_format(to_json(userId))", r#""7""#),
        ("userId::json::int", "7"),
        (
            "json_object(userId, n, 'b', json_array(x, null, 'a'))::string",
            r#"{"7":4,"b":[2.0,null,"a"]}"#,
        ),
        ("json_format(json_array(json_object(), {'a': [n]}::json))", r#"[{},{"a":[4]}]"#),
        ("json_typeof(to_json(x))", "number"),
        ("json_array_length(to_json([n, null]))", "2"),
        ("coalesce(to_json(null), case when n > 0 then to_json(n) end)::string", "4"),
    ]);
    assert_eq!(evaluate("userId::json").unwrap().1, 1);
}

#[test]
fn lambdas_see_their_parameter_and_the_row() {
    assert_values(&[
        ("array_transform([1, 2], x -> x * n)", "[4, 8]"),
        ("array_filter([{'a': 1}, {'a': 5}], s -> s.a > n)[1].a", "5"),
        ("array_any_match('[{\"a\": 4}]'::array<json>, j -> j->'a' = n)", "true"),
    ]);
}

#[test]
fn topics_have_levels_and_match_as_mqtt_specifies() {
    assert_values(&[
        ("topic_level('a//c', 2)", ""),
        ("topic_level('a/b/c', -1)", "c"),
        ("topic_level('a/b/c', n)", "null"),
        ("topic_matches('sport', 'sport/#')", "true"),
        ("topic_matches('sport', 'sport/+')", "false"),
        ("topic_matches('sport/', 'sport/+')", "true"),
        ("topic_matches('/finance', '+/+')", "true"),
        ("topic_matches('/finance', '+')", "false"),
        ("topic_matches('$SYS/load', '#')", "false"),
        ("topic_matches('$SYS/load', '$SYS/#')", "true"),
    ]);
    assert_eq!(evaluate("topic_matches(userId, 'a/#/b')").unwrap().1, 3);
}

#[test]
fn a_faulty_schema_is_refused_with_its_remedy() {
    let deep = format!("tuple<{}int8{} a>", "list<".repeat(40), ">".repeat(40));
    for (schema, remedy) in [
        ("tuple<id rstring>", "stands before its attribute's name"),
        ("tuple<rstrng id>", "did you mean `rstring`?"),
        ("tuple<int8 a, int8 a>", "stands twice"),
        ("tuple<map<int8> a>", "takes two types"),
        ("tuple<int8 a", "expected `>` at the end"),
        (&deep, "more than 32 deep"),
        ("m map<array<int>, int>", "must be scalars"),
        ("n int format '%Y'", "is for timestamps and dates"),
        ("at date format 'dd/MM/yyyy'", "does not tell the day"),
        ("at timestamp format '%F %I:%M'", "only part of the time"),
        ("at timestamp format '%F %T %Z'", "only offsets"),
    ] {
        let error = parse_schema(schema).unwrap_err().0;
        assert!(error.contains(remedy), "{schema}: {error}");
    }
}

#[test]
fn an_aggregate_that_would_fail_on_its_first_row_is_refused() {
    let parameters = parameters();
    let scope = Scope::new(rows().schema(), &parameters).unwrap();
    for compute in
        ["approx_distinct(x)", "stddev(distinct x)", "grouping(n)", "approx_percentile_cont(x, x)"]
    {
        assert!(scope.aggregation(&[], compute, Default::default()).is_err(), "{compute}");
    }
    let working = "count(distinct n), stddev(x), median(x), corr(x, n), bool_and(n > 0), \
                   min(userId), percentile_cont(0.5) within group (order by x), approx_median(x)";
    scope.aggregation(&[], working, Default::default()).unwrap();
}

#[test]
fn names_match_in_any_letter_case() {
    assert_eq!(evaluate("UPPER(USERID)").unwrap().0, ["7", "SEVEN", "8"]);
}

#[test]
fn a_parameter_is_a_value_and_never_text() {
    assert_eq!(evaluate("userId = $name").unwrap().0, ["false"; 3]);
}

#[test]
fn sql_sees_its_channel() {
    assert_eq!(evaluate("channel() * 10 + width()").unwrap().0, ["23"; 3]);
}

#[test]
fn the_clock_moves_after_planning() {
    let now = Scope::new(rows().schema(), &parameters()).unwrap().expression("now()").unwrap();
    let evaluator = Program::new(vec![now], rows().schema()).unwrap().evaluator(Channel::ONLY);
    let read = || evaluator.as_ref().unwrap().evaluate(rows().into(), &mut Vec::new()).unwrap().1;
    let before = read();
    std::thread::sleep(std::time::Duration::from_millis(2));
    assert_ne!(before, read());
}

#[test]
fn keywords_work_as_column_names() {
    for name in ["seq", "at", "value", "key", "user", "timestamp", "date", "offset", "end", "day"] {
        let schema = Arc::new(parse_schema(&format!("{name} bigint")).unwrap());
        let parameters = Parameters::new();
        let list =
            Scope::new(schema, &parameters).unwrap().list(&format!("{name} + 1 as a, {name}"));
        assert_eq!(list.unwrap_or_else(|error| panic!("{name}: {error}"))[1].name(), name);
    }
}

#[test]
fn schemas_nest_and_keep_their_case() {
    let text = "userId string, tags array<string>, pos struct<latDeg double, lon json>, \
                stock map<string, array<json>>";
    let schema = parse_schema(text).unwrap();
    let described =
        schema.fields().iter().map(|f| format!("{} {}", f.name(), type_name(f.data_type())));
    assert_eq!(described.collect::<Vec<_>>().join(", "), text);
}

#[test]
fn mistakes_are_named_with_their_remedy() {
    let deep = vec!["n = 1"; 300].join(" or ");
    for (sql, remedy) in [
        ("usrId", "did you mean `userId`?"),
        ("n > $nme", "did you mean `name`?"),
        ("sum(n)", "`aggregate` step"),
        ("n >", "not valid SQL"),
        ("userId = \"seven\"", "single quotes"),
        ("(select 1)", "cannot hold a query"),
        ("lag(n) over ()", "belongs in a `select` step"),
        ("to_json(n) < to_json(x)", "have no order"),
        ("upper(to_json(n))", "received json"),
        ("n n", "Expected: the end"),
        (&deep, "256 operators deep"),
    ] {
        let error = evaluate(sql).unwrap_err().0;
        assert!(error.contains(remedy), "{sql}: {error}");
    }
}
