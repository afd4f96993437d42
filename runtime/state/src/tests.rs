mod savepoints;
mod takeovers;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt16Array};
use bytes::Bytes;
use millrace_dataflow::{Epoch, Identity};
use tempfile::TempDir;

use crate::*;

fn store() -> (TempDir, Store) {
    let directory = TempDir::new().unwrap();
    let store = Store::open(&Location::Directory(directory.path().into())).unwrap();
    (directory, store)
}

fn identity() -> Identity {
    Identity { job: "job".to_owned(), incarnation: "abc".to_owned() }
}

fn manifest(checkpoint: u64) -> Manifest {
    let text = String::new;
    let definition = Definition { job: text(), instance: text(), generation: 1, spec: text() };
    let snapshot = Snapshot::default();
    Manifest { checkpoint, snapshot, ..Manifest::blank(identity(), definition) }
}

/// A manifest that stages one dead letter.
async fn with_dead_letter(tenure: &Tenure, checkpoint: u64) -> (Manifest, Blob) {
    let epoch = Epoch { term: tenure.term(), assignment: 1 };
    let mut bundle = Bundle::new(epoch, &checkpoint.to_string());
    bundle.add("before".into());
    let blob = bundle.add("{}\n".into());
    tenure.store().write(bundle).await.unwrap();
    let mut manifest = manifest(checkpoint);
    manifest.snapshot.dead_letters.push(StagedDeadLetters { blob: blob.clone(), rows: 1 });
    (manifest, blob)
}

/// A manifest whose state is the number of its checkpoint.
async fn with_state(tenure: &Tenure, checkpoint: u64) -> Result<Manifest, StoreError> {
    let epoch = Epoch { term: tenure.term(), assignment: 1 };
    let mut bundle = Bundle::new(epoch, &format!("{checkpoint}-state"));
    let blobs = vec![bundle.add(checkpoint.to_string().into())];
    tenure.store().write(bundle).await?;
    let segments = vec![StoredSegments { key_groups: vec![0], blobs }];
    let mut manifest = manifest(checkpoint);
    manifest.snapshot.steps.insert("step".to_owned(), StepState { segments, ..Default::default() });
    Ok(manifest)
}

async fn state_of(store: &Store, manifest: &Manifest) -> Result<u64, StoreError> {
    let bytes = store.read(&manifest.snapshot.steps["step"].segments[0].blobs[0]).await?;
    Ok(str::from_utf8(&bytes).unwrap().parse().unwrap())
}

fn only_file(directory: &TempDir, folder: &str) -> std::path::PathBuf {
    let files: Vec<_> = std::fs::read_dir(directory.path().join(folder)).unwrap().collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files[0].as_ref().unwrap().path()
}

fn entries(texts: &[&'static str]) -> Vec<Bytes> {
    texts.iter().map(|&text| text.into()).collect()
}

#[tokio::test]
async fn a_replaced_coordinator_commits_nothing_and_removes_nothing() {
    let (_directory, store) = store();
    let old = store.claim("here").await.unwrap();
    old.commit(&manifest(1)).await.unwrap();

    let new = store.claim("here").await.unwrap();
    assert_eq!(new.load().await.unwrap(), Some(manifest(1)));
    let (second, blob) = with_dead_letter(&new, 2).await;
    new.commit(&second).await.unwrap();

    assert!(matches!(old.commit(&manifest(9)).await, Err(StoreError::Fenced)));
    let third = store.claim("here").await.unwrap();
    assert_eq!(third.load().await.unwrap(), Some(second));
    assert_eq!(store.read(&blob).await.unwrap(), "{}\n");
}

#[tokio::test]
async fn a_commit_leaves_only_what_it_needs() {
    let (directory, store) = store();
    let tenure = store.claim("here").await.unwrap();
    for checkpoint in 1..=3 {
        tenure.commit(&with_dead_letter(&tenure, checkpoint).await.0).await.unwrap();
    }
    assert!(only_file(&directory, "data").ends_with("000001-000001-3"));
    only_file(&directory, "manifests");
}

#[tokio::test]
async fn damage_is_refused_and_never_read_as_an_empty_job() {
    let (directory, store) = store();
    let tenure = store.claim("here").await.unwrap();
    let (manifest, blob) = with_dead_letter(&tenure, 7).await;
    tenure.commit(&manifest).await.unwrap();

    std::fs::write(only_file(&directory, "data"), "before[]\n").unwrap();
    assert!(matches!(store.read(&blob).await, Err(StoreError::Damaged { .. })));

    let file = only_file(&directory, "manifests");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, text.replace("\"checkpoint\":7", "\"checkpoint\":8")).unwrap();
    assert!(matches!(tenure.load().await, Err(StoreError::Damaged { .. })));
    std::fs::write(&file, text.replace("\"version\":1", "\"version\":2")).unwrap();
    assert!(matches!(tenure.load().await, Err(StoreError::TooNew(2))));
}

#[tokio::test]
async fn releasing_dead_letters_twice_keeps_them_once() {
    let (_directory, store) = store();
    let tenure = store.claim("here").await.unwrap();
    let (manifest, _) = with_dead_letter(&tenure, 1).await;
    tenure.release_dead_letters(&manifest).await.unwrap();
    tenure.release_dead_letters(&manifest).await.unwrap();
    assert_eq!(store.count_dead_letters().await.unwrap(), DeadLetters { rows: 1, bytes: 3 });
}

#[tokio::test]
async fn a_journal_keeps_its_positions_through_truncation_and_takeover() {
    let (_directory, store) = store();
    let open = async || {
        JournalLog::open(Arc::new(store.claim("here").await.unwrap()), &identity(), "in")
            .await
            .unwrap()
    };
    let old = open().await;
    old.append(&entries(&["a", "b"])).await.unwrap();
    old.append(&entries(&["c", "", "e"])).await.unwrap();
    assert_eq!(old.read(1).await.unwrap(), entries(&["b", "c", "", "e"]));
    assert_eq!(old.bytes(), 2 * 4096);
    old.truncate(5).await.unwrap();
    assert_eq!(old.bytes(), 4096);

    let new = open().await;
    assert!(matches!(new.read(0).await, Err(StoreError::Damaged { .. })));
    assert!(matches!(old.append(&entries(&["unacknowledged"])).await, Err(StoreError::Fenced)));
    // The stale write took the position, so the first try fails and the second goes behind it.
    assert!(new.append(&entries(&["f"])).await.is_err());
    new.append(&entries(&["f"])).await.unwrap();
    assert_eq!(new.read(4).await.unwrap(), entries(&["e", "unacknowledged", "f"]));
}

#[tokio::test]
async fn a_journal_that_is_lost_takes_no_entries_that_its_reader_would_skip() {
    let (_directory, store) = store();
    let tenure = Arc::new(store.claim("here").await.unwrap());
    let journal = JournalLog::open(tenure, &identity(), "in").await.unwrap();
    assert!(matches!(journal.read(1).await, Err(StoreError::Damaged { .. })));
    assert!(matches!(journal.append(&entries(&["a"])).await, Err(StoreError::Damaged { .. })));
}

#[tokio::test]
async fn a_directory_with_a_strangers_data_is_refused() {
    let (directory, store) = store();
    std::fs::create_dir(directory.path().join("data")).unwrap();
    std::fs::write(directory.path().join("data/000001-january.csv"), "").unwrap();
    assert!(matches!(store.claim("here").await, Err(StoreError::Foreign(_))));
}

#[tokio::test]
async fn a_store_that_has_lost_its_manifests_is_damaged_until_it_is_cleared() {
    let (directory, store) = store();
    store.claim("here").await.unwrap();
    let tenure = store.claim("here").await.unwrap();
    assert_eq!(tenure.load().await.unwrap(), None);
    tenure.commit(&manifest(1)).await.unwrap();

    std::fs::remove_dir_all(directory.path().join("manifests")).unwrap();
    let tenure = store.claim("here").await.unwrap();
    assert!(matches!(tenure.load().await, Err(StoreError::Damaged { .. })));
    tenure.clear().await.unwrap();
    assert_eq!(tenure.load().await.unwrap(), None);
}

#[tokio::test]
async fn a_copy_without_its_terms_goes_on_above_its_manifests() {
    let (directory, store) = store();
    store.claim("here").await.unwrap();
    store.claim("here").await.unwrap().commit(&manifest(1)).await.unwrap();
    std::fs::remove_dir_all(directory.path().join("terms")).unwrap();
    let tenure = store.claim("here").await.unwrap();
    assert_eq!((tenure.term(), tenure.load().await.unwrap()), (3, Some(manifest(1))));
}

#[tokio::test]
async fn the_holder_shows_commits_and_a_resignation() {
    let (_directory, store) = store();
    assert_eq!(store.holder().await.unwrap(), None);
    let holder = async || store.holder().await.unwrap().unwrap();
    let tenure = store.claim("one:1").await.unwrap();
    let first = Holder { term: 1, address: Some("one:1".to_owned()), newest_manifest: None };
    assert_eq!(holder().await, first);
    tenure.commit(&manifest(1)).await.unwrap();
    assert!(holder().await.newest_manifest.is_some());
    tenure.resign().await.unwrap();
    assert_eq!(holder().await.address, None);

    store.claim("two:2").await.unwrap();
    tenure.resign().await.unwrap();
    assert_eq!(holder().await.address.as_deref(), Some("two:2"));
}

#[tokio::test]
async fn collecting_removes_what_a_crash_left_and_keeps_what_is_stored() {
    let (directory, store) = store();
    let old = store.claim("here").await.unwrap();
    let (stored, blob) = with_dead_letter(&old, 1).await;
    old.commit(&stored).await.unwrap();
    with_dead_letter(&old, 2).await;
    std::fs::write(directory.path().join("data/000001-000001-3#1"), "half").unwrap();

    let new = store.claim("here").await.unwrap();
    new.load().await.unwrap();
    new.collect(&manifest(0)).await.unwrap();
    only_file(&directory, "data");
    assert_eq!(store.read(&blob).await.unwrap(), "{}\n");
}

#[test]
fn a_segment_is_read_and_kept_whole_without_a_copy() {
    let groups: ArrayRef = Arc::new(UInt16Array::from(vec![1, 2, 3]));
    let rows = RecordBatch::try_from_iter([("group", groups)]).unwrap();
    let mut writer = arrow::ipc::writer::StreamWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    writer.write(&rows).unwrap();
    let bytes = Bytes::from(writer.into_inner().unwrap());

    let whole = in_key_groups(&decode_segment(bytes.clone()).unwrap(), |_| true).unwrap();
    assert_eq!(whole, rows);
    assert!(bytes.as_ptr_range().contains(&whole.column(0).to_data().buffers()[0].as_ptr()));
    assert_eq!(in_key_groups(&whole, |group| group == 2).unwrap(), rows.slice(1, 1));
}
