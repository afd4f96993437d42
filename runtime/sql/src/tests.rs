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

#[test]
fn an_aggregate_that_would_fail_on_its_first_row_is_refused() {
    let parameters = parameters();
    let scope = Scope::new(rows().schema(), &parameters).unwrap();
    for compute in
        ["approx_distinct(x)", "stddev(distinct x)", "grouping(n)", "approx_percentile_cont(x, x)"]
    {
        assert!(scope.aggregation(&[], compute).is_err(), "{compute}");
    }
    let working = "count(distinct n), stddev(x), median(x), corr(x, n), bool_and(n > 0), \
                   min(userId), percentile_cont(0.5) within group (order by x), approx_median(x)";
    scope.aggregation(&[], working).unwrap();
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
    let text = "userId string, tags array<string>, pos struct<latDeg double, lon double>";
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
        ("lag(n) over ()", "`over` is not supported"),
        ("n n", "Expected: the end"),
        (&deep, "256 operators deep"),
    ] {
        let error = evaluate(sql).unwrap_err().0;
        assert!(error.contains(remedy), "{sql}: {error}");
    }
}
