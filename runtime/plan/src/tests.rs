use millrace_dataflow::{Plan, Routing, Timing, Work};

use crate::JobFile;

const ROWS: &str = "{name: in, source: {values: [{k: a, v: 1, unused: 2}]}}";
const OUT: &str = "{name: out, sink: {print: {}}}";

fn plan(spec: &str) -> Result<Plan, String> {
    let head = "apiVersion: millrace.dev/v1alpha1\nkind: StreamJob\nmetadata: {name: job}";
    let file = JobFile::from_text(&format!("{head}\nspec: {{{spec}}}"));
    file.and_then(|file| file.plan()).map_err(|error| error.to_string())
}

/// The job that has `step` between a source and a sink.
fn around(step: &str) -> String {
    format!("steps: [{ROWS}, {{name: x, {step}}}, {OUT}]")
}

fn reading(source: &str) -> String {
    format!("steps: [{{name: in, source: {{{source}}}}}, {OUT}]")
}

fn aggregate(rest: &str) -> String {
    around(&format!("aggregate: {{window: {{tumbling: 1s}}, {rest}}}"))
}

#[test]
fn rows_are_combined_where_they_are_and_only_used_columns_move() {
    let step = "region: far, aggregate: {window: {tumbling: 1s}, by: k, compute: sum(v) as s}";
    let plan = plan(&format!("regions: {{far: {{width: 3}}}}, {}", around(step))).unwrap();
    let [source, combine, window, ..] = &plan.nodes[..] else { panic!("too few nodes") };
    assert!(matches!(&source.work, Work::Source(reading) if reading.timing == Timing::Arrival));
    assert_eq!((&*combine.region, &combine.inputs[0].routing), ("main", &Routing::Forward));
    assert_eq!(combine.inputs[0].columns, [0, 1]);
    assert_eq!((&*window.region, window.width), ("far", 3));
    assert_eq!(window.inputs[0].routing, Routing::ByKeyGroup(0));
}

#[test]
fn an_aggregate_without_a_key_runs_on_one_channel() {
    let plan = plan(&format!("width: 4, {}", aggregate("compute: count(*) as n"))).unwrap();
    let stateful = plan.nodes.iter().find(|node| node.step == "x" && node.signature.is_some());
    assert_eq!(stateful.unwrap().width, 1);
}

#[test]
fn a_step_may_read_one_below_it() {
    let plan = plan(&format!("steps: [{{name: out, from: [in], sink: {{print: {{}}}}}}, {ROWS}]"));
    assert_eq!(plan.unwrap().nodes[0].step, "in");
}

#[test]
fn a_region_without_steps_gets_no_pods() {
    let plan = plan(&format!("regions: {{spare: {{}}}}, {}", around("filter: v > 0"))).unwrap();
    assert_eq!(plan.regions.keys().collect::<Vec<_>>(), ["main"]);
}

#[test]
fn mistakes_name_their_field_and_remedy() {
    let valid = around("filter: v > 0");
    let checkpoint = |fields: &str| format!("checkpoint: {{{fields}}}, {valid}");
    let union =
        "{name: other, source: {values: [1]}}, {name: x, from: [in, other], filter: 'true'}";
    let cases = [
        (around("filtre: v > 0"), "steps[1].filtre: unknown field `filtre`"),
        (checkpoint("url: 'gs://b'"), "checkpoint.url: write it as s3://BUCKET"),
        (checkpoint("url: 's3://me:pass@b/p'"), "checkpoint.url: it takes no credentials"),
        (checkpoint("url: 's3://b/../p'"), "checkpoint.url: its bucket and folders must be"),
        (checkpoint("url: 's3://b', volume: {}"), "give `volume` or `url`, not both"),
        (checkpoint("secretRef: {name: keys}"), "secretRef: it applies only with `url`"),
        (checkpoint("restoreFrom: ../x"), "restoreFrom: \"..\" is not a valid name"),
        (checkpoint("restoreFrom: a/b/c"), "restoreFrom: \"b/c\" is not a valid name"),
        (checkpoint("reset: {x: [1]}"), "reset.x: this must be a string, a number"),
        (around("region: main"), "steps[1]: give one of `source`, `filter`"),
        (
            around("filter: v > 0, select: v"),
            "steps[1].select: give `filter` or `select`, not both",
        ),
        (around("filter: v"), "steps[1].filter: a condition must be true or false"),
        (around("select: 'v, k as v'"), "two columns would be called `v`"),
        (around("filter: v > $limit"), "`$limit` is not among the job's `parameters`"),
        (around("filter: v > 0, from: [inn]"), "from: there is no step `inn`; did you mean `in`?"),
        (around("filter: v > 0, from: in"), "write a list"),
        (around(&format!("filter: v{} > 0", "+1".repeat(30_000))), "256 operators deep"),
        (format!("parameters: {{p: {{type: string, value: 1.10}}}}, {valid}"), "put it in quotes"),
        (around("filter: v > 0, from: [in, x]"), "cycle"),
        (format!("steps: [{ROWS}, {OUT}, {{name: x, filter: v > 0}}]"), "`out` is a sink"),
        (around("filter: v > 0, region: far"), "region: `far` is not among the job's `regions`"),
        (around("filter: v > 0, routing: key"), "needs a `routingKey`"),
        (around("filter: v > 0, routingKey: k"), "needs `routing: key`"),
        (around("unnest: v"), "unnest: this is a bigint, not an array"),
        (around("sample: 10"), "sample: give the share of rows to keep"),
        (around("split: {cases: [{name: a, when: v > 0}]}"), "as in `from: [x.a]`"),
        (around("split: {cases: [{name: a, when: v > 0}], otherwise: a}"), "called `a`"),
        (around("filter: v > 0, from: [in.rejectd]"), "did you mean `rejected`?"),
        (aggregate("by: k, compute: v"), "aggregate.compute: `v` has a value for each row"),
        (aggregate("by: kk, compute: count(*)"), "aggregate.by: there is no column `kk`"),
        (around("aggregate: {window: {tumbling: 0s}, compute: count(*)}"), "longer than zero"),
        (around("aggregate: {window: {tumbling: $(w)}, compute: count(*)}"), "`$(w)` is not among"),
        (reading("file: {path: a.csv}"), "source: say which columns the records have"),
        (reading("file: {path: a.txt}, schema: a int"), "just the column `line`"),
        (reading("file: {path: a.json}, schema: a strng"), "`strng` is not a type"),
        (reading("file: {path: a.txt}, metadata: {t: topic}"), "`file` offers no `topic`"),
        (
            reading("values: [1], eventTime: {column: value}"),
            "column: this is a bigint, not a time",
        ),
        (reading("values: [1, a]"), "values of different types"),
        (reading("kafka: {brokers: [], topics: [a]}, format: raw"), "kafka.brokers:"),
        (format!("steps: [{ROWS}]"), "the job writes nothing"),
        (format!("steps: [{ROWS}, {ROWS}, {OUT}]"), "another step is called `in`"),
        (format!("steps: [{ROWS}, {union}, {OUT}]"), "`in` has `k string` and `other` does not"),
        (format!("width: 0, {valid}"), "spec.width: `0` is not a whole number from 1 to 1024"),
        (format!("parameters: {{p: {{}}}}, {valid}"), "parameters.p: this parameter has no value"),
        (format!("parameters: {{p: {{type: int, value: a}}}}, {valid}"), "p.value: this is not a"),
        (format!("regions: {{Far: {{}}}}, {valid}"), "regions.Far: a region's name"),
        (format!("placement: {{tags: [a b]}}, {valid}"), "tags[0]: `a b` cannot be a node label"),
    ];
    for (spec, expected) in cases {
        let error = plan(&spec).err().unwrap_or_else(|| panic!("{spec} was accepted"));
        assert!(error.starts_with("job.yaml:4: spec") && error.contains(expected), "{error}");
    }
}
