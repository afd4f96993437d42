use std::path::Path;
use std::{fs, iter};

use bytes::Bytes;
use millrace_dataflow::{Channel, Context, Epoch, Identity, Progress, Reader, Sink, Source};
use millrace_formats::{CsvOptions, Encoding, Format};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use super::listing::list;
use super::{FileSink, FileSource};
use crate::Metadata;
use crate::testing::{PATIENCE, as_json, context, fatal, numbers, partitions, row_shape, staged};

/// A directory whose own name is hidden and would be a glob.
fn directory_with(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::with_prefix(".jobs [1]*").unwrap();
    for (name, content) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    directory
}

fn rest(reader: &mut dyn Reader) -> Vec<Value> {
    let reads = iter::from_fn(|| reader.read(PATIENCE).unwrap());
    reads.flat_map(|fetched| as_json(&fetched.rows)).collect()
}

#[test]
fn a_path_is_a_file_a_directory_or_a_glob() {
    let names =
        ["in/b.csv", "in/a.csv", "in/.part.csv", "in/sub/c.csv", "in/.git/d.csv", "x[1].csv"];
    let base = directory_with(&names.map(|name| (name, "")));
    let absolute = base.path().join("in/a.csv");
    let cases: [(&str, &[&str]); 8] = [
        ("in/a.csv", &["in/a.csv"]),
        (absolute.to_str().unwrap(), &["in/a.csv"]),
        ("in", &["in/a.csv", "in/b.csv"]),
        ("./in/*", &["in/a.csv", "in/b.csv"]),
        ("in/**/*.csv", &["in/a.csv", "in/b.csv", "in/sub/c.csv"]),
        ("in/.git/*", &["in/.git/d.csv"]),
        ("in/sub/../b*", &["in/sub/../b.csv"]),
        ("x[1].csv", &["x[1].csv"]),
    ];
    for (pattern, expected) in cases {
        assert_eq!(list(base.path(), pattern).unwrap(), expected, "{pattern}");
    }
    assert!(fatal(list(base.path(), "in/*.json")).contains("no file matches"));
}

#[test]
fn files_are_read_in_turn_as_lanes_of_their_own() {
    let base = directory_with(&[("a", "{\"n\":1}\n"), ("b", ""), ("c", "{\"n\":\n{\"n\":2}\n")]);
    let source = FileSource::new(base.path(), "*", row_shape(&[Metadata::File])).unwrap();
    let mut reader = source.open(&context(), &partitions(&source, &[])[1..]).unwrap();

    let fetched = reader.read(PATIENCE).unwrap().unwrap();
    assert_eq!(as_json(&fetched.rows), [json!({"n": 2, "File": "c"})]);
    assert_eq!(fetched.fetch.origin(fetched.failures[0].index), "c:1");
    assert_eq!((fetched.fetch.lane(0).partition, fetched.fetch.lane(0).spread), (1, 2));
    assert!(rest(&mut *reader).is_empty());
    assert_eq!([reader.progress(0), reader.progress(1)], [Progress::Finished; 2]);
}

#[test]
fn a_file_resumes_at_its_position_unless_it_has_shrunk() {
    let all = Vec::from_iter((0..20_000).map(|n| json!({"n": n})));
    let base =
        directory_with(&[("a", &String::from_iter(all.iter().map(|row| format!("{row}\n"))))]);
    let source = FileSource::new(base.path(), "a", row_shape(&[])).unwrap();
    let mut first = source.open(&context(), &partitions(&source, &[])).unwrap();
    let head = as_json(&first.read(PATIENCE).unwrap().unwrap().rows);
    assert!(head.len() < all.len());

    let resume = || source.open(&context(), &partitions(&source, &[first.position(0)])).unwrap();
    assert_eq!([head, rest(&mut *resume())].concat(), all);
    fs::write(base.path().join("a"), "{}\n").unwrap();
    assert!(fatal(resume().read(PATIENCE)).contains("cannot read a: the file is shorter"));
}

fn sink(directory: &Path) -> FileSink {
    let encoding = Encoding::rows(Format::Csv(CsvOptions::default()), numbers(&[]).rows.schema());
    FileSink::new(directory.to_owned(), encoding.unwrap(), None)
}

fn stage_one(sink: &FileSink, context: &Context, n: i64) -> Bytes {
    let mut writer = sink.writer(context).unwrap();
    writer.write(&numbers(&[n]), &mut vec![]).unwrap();
    staged(&mut *writer)
}

/// The contents of the hidden files or of the others, in the order of their names.
fn contents(directory: &Path, hidden: bool) -> Vec<String> {
    let mut names =
        Vec::from_iter(fs::read_dir(directory).unwrap().map(|e| e.unwrap().file_name()));
    names.retain(|name| name.to_str().unwrap().starts_with('.') == hidden);
    names.sort();
    names.iter().map(|name| fs::read_to_string(directory.join(name)).unwrap()).collect()
}

#[test]
fn parts_appear_when_released_and_sort_in_the_order_of_writing() {
    let home = tempdir().unwrap();
    let out = home.path().join("new/out");
    let mut committer = sink(&out).committer(&context(), 0).unwrap();
    let mut writer = sink(&out).writer(&context()).unwrap();
    for n in 0..12 {
        writer.write(&numbers(&[n]), &mut vec![]).unwrap();
        let part = staged(&mut *writer);
        assert_eq!(contents(&out, false).len() as i64, n);
        committer.release(1, part.clone()).unwrap();
        committer.release(1, part).unwrap();
    }
    writer.write(&numbers(&[]), &mut vec![]).unwrap();
    assert!(writer.stage().unwrap().is_none());
    writer.write(&numbers(&[99]), &mut vec![]).unwrap();
    drop(writer);

    assert_eq!(contents(&out, false), Vec::from_iter((0..12).map(|n| format!("n\n{n}\n"))));
    assert!(contents(&out, true).is_empty());
}

#[test]
fn a_consumer_may_take_a_part_before_a_recovery_releases_it_again() {
    let out = tempdir().unwrap();
    let part = stage_one(&sink(out.path()), &context(), 1);
    let release = || sink(out.path()).committer(&context(), 0).unwrap().release(1, part.clone());
    release().unwrap();
    let released = fs::read_dir(&out).unwrap().next().unwrap().unwrap();
    fs::remove_file(released.path()).unwrap();
    release().unwrap();
    assert_eq!(fs::read_dir(&out).unwrap().count(), 0);
}

#[test]
fn a_probe_makes_no_directory_and_notices_a_file_in_its_way() {
    let out = tempdir().unwrap();
    let sink = sink(&out.path().join("a/b"));
    sink.probe().unwrap();
    fs::File::create_new(out.path().join("a")).unwrap();
    assert!(sink.probe().is_err());
}

#[test]
fn a_part_in_another_directory_is_a_fault() {
    let (out, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    let part = stage_one(&sink(elsewhere.path()), &context(), 1);
    let outcome = sink(out.path()).committer(&context(), 0).unwrap().release(1, part);
    assert!(fatal(outcome).contains("is missing"));
}

#[test]
fn only_a_writers_own_older_parts_are_discarded() {
    let out = tempdir().unwrap();
    let sink = sink(out.path());
    let now = Context { epoch: Epoch { term: 2, assignment: 0 }, ..context() };
    let others = [
        now.clone(),
        Context { epoch: Epoch { term: 3, assignment: 0 }, ..context() },
        Context { channel: Channel { index: 1, width: 2 }, ..context() },
        Context { step: "step-000001".into(), ..context() },
        Context { step: "../step".into(), ..context() },
        Context { identity: Identity { job: "job".into(), incarnation: "0".into() }, ..context() },
    ];
    stage_one(&sink, &context(), 0);
    for other in &others {
        stage_one(&sink, other, 1);
    }
    sink.committer(&now, 0).unwrap().discard_abandoned().unwrap();
    assert_eq!(contents(out.path(), true), vec!["n\n1\n"; others.len()]);
}
