use super::*;

fn renewed() -> Identity {
    Identity { job: "clone".to_owned(), incarnation: "def".to_owned() }
}

async fn refusal<T>(call: impl Future<Output = Result<T, StoreError>>) -> String {
    call.await.err().unwrap().to_string()
}

#[tokio::test]
async fn a_savepoint_outlives_its_job_and_restores_into_a_sibling() {
    let parent = TempDir::new().unwrap();
    let open = |job| Store::open(&Location::Directory(parent.path().join(job))).unwrap();
    let tenure = Arc::new(open("job").claim("here").await.unwrap());
    let journal = JournalLog::open(tenure.clone(), &identity(), "in").await.unwrap();
    journal.append(&entries(&["a", "b"])).await.unwrap();
    let mut saved = with_state(&tenure, 7).await.unwrap();
    saved.snapshot.dead_letters = with_dead_letter(&tenure, 7).await.0.snapshot.dead_letters;
    saved.completed = true;
    tenure.commit(&saved).await.unwrap();
    tenure.take_savepoint("before", &saved).await.unwrap();
    JournalLog::keep_only(&tenure, &identity(), &[]).await.unwrap();
    tenure.clear().await.unwrap();

    let clone = open("clone");
    let tenure = Arc::new(clone.claim("here").await.unwrap());
    let savepoint = clone.savepoint("job/before").await.unwrap();
    let imported = tenure.import(&savepoint, renewed()).await.unwrap();
    assert_eq!(tenure.load().await.unwrap(), None);
    tenure.collect(&manifest(0)).await.unwrap();
    tenure.commit(&imported).await.unwrap();
    std::fs::remove_dir_all(parent.path().join("job")).unwrap();

    assert_eq!(state_of(&clone, &imported).await.unwrap(), 7);
    assert!(!imported.completed && imported.snapshot.dead_letters.is_empty());
    let journal = JournalLog::open(tenure, &renewed(), "in").await.unwrap();
    assert_eq!(journal.read(0).await.unwrap(), entries(&["a", "b"]));
}

#[tokio::test]
async fn a_damaged_savepoint_is_refused_before_it_replaces_anything() {
    let (directory, store) = store();
    let tenure = store.claim("here").await.unwrap();
    tenure.commit(&with_state(&tenure, 1).await.unwrap()).await.unwrap();
    store.save_newest("one").await.unwrap();
    std::fs::write(only_file(&directory, "savepoints/one/data"), "2").unwrap();
    let savepoint = store.savepoint("one").await.unwrap();
    assert!(refusal(tenure.import(&savepoint, renewed())).await.contains("is corrupt"));
}

#[tokio::test]
async fn half_a_savepoint_does_not_count_and_can_be_taken_again() {
    let (directory, store) = store();
    let tenure = store.claim("here").await.unwrap();
    tenure.commit(&with_state(&tenure, 1).await.unwrap()).await.unwrap();
    store.save_newest("whole").await.unwrap();
    store.save_newest("half").await.unwrap();
    std::fs::remove_file(directory.path().join("savepoints/half/manifest.json")).unwrap();
    assert_eq!(Vec::from_iter(store.unfinished_savepoints().await.unwrap()), ["half"]);
    let missing = refusal(store.savepoint("half")).await;
    assert_eq!(missing, "there is no savepoint `half`; the job has `whole`");

    tenure.commit(&with_state(&tenure, 2).await.unwrap()).await.unwrap();
    store.save_newest("half").await.unwrap();
    assert!(only_file(&directory, "savepoints/half/data").ends_with("000001-000001-2-state"));
    assert!(refusal(store.save_newest("half")).await.contains("exists already"));
    store.delete_savepoint("half").await.unwrap();
    assert!(only_file(&directory, "savepoints").ends_with("whole"));
}
