//! Coordinators that overlap, stall and die between any two requests to the storage.

use std::cell::{Cell, RefCell};
use std::fmt;

use async_trait::async_trait;
use futures::StreamExt;
use futures::future::join_all;
use futures::stream::{BoxStream, once};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta};
use object_store::{ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result};
use parking_lot::Mutex;
use tokio::task::yield_now;

use super::*;

/// Storage on which each request is held up for a random number of turns.
#[derive(Clone, Debug)]
struct Stalling {
    objects: Arc<InMemory>,
    random: Arc<Mutex<fastrand::Rng>>,
}

impl Stalling {
    async fn stall(&self) {
        let longest = self.random.lock().choice([2, 2, 2, 2, 2, 2, 2, 10, 200]).unwrap();
        let turns = self.random.lock().u32(..longest);
        wait(turns).await;
    }
}

async fn wait(turns: u32) {
    for _ in 0..turns {
        yield_now().await;
    }
}

impl fmt::Display for Stalling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.objects.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Stalling {
    async fn put_opts(&self, at: &Path, content: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.stall().await;
        self.objects.put_opts(at, content, how).await
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.objects.put_multipart_opts(at, how).await
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Result<GetResult> {
        self.stall().await;
        self.objects.get_opts(at, how).await
    }

    fn delete_stream(
        &self,
        objects: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let late = objects.then(move |object| {
            let this = this.clone();
            async move {
                this.stall().await;
                object
            }
        });
        self.objects.delete_stream(late.boxed())
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, folder) = (self.clone(), folder.cloned());
        let late = async move {
            this.stall().await;
            this.objects.list(folder.as_ref())
        };
        once(late).flatten().boxed()
    }

    async fn list_with_delimiter(&self, folder: Option<&Path>) -> Result<ListResult> {
        self.objects.list_with_delimiter(folder).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.stall().await;
        self.objects.copy_opts(from, to, how).await
    }
}

/// What the outside world has seen.
#[derive(Default)]
struct Witness {
    terms: RefCell<Vec<u32>>,
    committed: Cell<u64>,
    acknowledged: RefCell<Vec<(Identity, Bytes)>>,
}

/// Commits `checkpoints` times. Each term journals under an incarnation of its own.
async fn coordinate(store: &Store, checkpoints: u64, seen: &Witness) -> Result<(), StoreError> {
    let tenure = Arc::new(store.claim("here").await?);
    assert!(!seen.terms.borrow().contains(&tenure.term()), "a term was given twice");
    seen.terms.borrow_mut().push(tenure.term());
    let loaded = tenure.load().await?.unwrap();
    tenure.collect(&loaded).await?;
    for checkpoint in (loaded.checkpoint + 1..).take(checkpoints as usize) {
        tenure.commit(&with_state(&tenure, checkpoint).await?).await?;
        seen.committed.set(seen.committed.get().max(checkpoint));
    }
    let job = Identity { incarnation: tenure.term().to_string(), ..identity() };
    JournalLog::keep_only(&tenure, &job, &["in"]).await?;
    JournalLog::open(tenure, &job, "in").await?.append(&entries(&["a"])).await?;
    seen.acknowledged.borrow_mut().push((job, "a".into()));
    Ok(())
}

#[tokio::test]
async fn no_interleaving_loses_what_was_committed() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let objects = Arc::new(InMemory::new());
        let direct = Store::of(objects.clone());
        let first = direct.claim("here").await.unwrap();
        first.commit(&with_state(&first, 0).await.unwrap()).await.unwrap();

        let store =
            Store::of(Arc::new(Stalling { objects, random: Arc::new(random.fork().into()) }));
        let (store, seen) = (&store, &Witness::default());
        let lives = [(); 4].map(|()| (random.u32(..700), random.u64(..4), random.u32(50..1500)));
        let coordinators = join_all(lives.map(|(start, checkpoints, death)| async move {
            wait(start).await;
            tokio::select! {
                biased;
                () = wait(death) => {}
                end = coordinate(store, checkpoints, seen) => {
                    assert!(!end.as_ref().is_err_and(StoreError::is_lasting), "{seed}: {end:?}");
                }
            }
        }));
        let saving = async {
            wait(random.u32(..700)).await;
            store.save_newest("meanwhile").await.unwrap_or_else(|error| panic!("{seed}: {error}"));
        };
        tokio::join!(biased; coordinators, saving);

        let newest_term = direct.holder().await.unwrap().unwrap().term.to_string();
        let last = Arc::new(direct.claim("here").await.unwrap());
        let loaded = last.load().await.unwrap().unwrap();
        assert!(loaded.checkpoint >= seen.committed.get(), "{seed}");
        assert_eq!(state_of(&direct, &loaded).await.ok(), Some(loaded.checkpoint), "{seed}");
        for (job, entry) in seen.acknowledged.take() {
            if job.incarnation == newest_term {
                let journal = JournalLog::open(last.clone(), &job, "in").await.unwrap();
                assert_eq!(journal.read(0).await.unwrap(), [entry], "{seed}");
            }
        }
        let savepoint = direct.savepoint("meanwhile").await.unwrap();
        let saved = last.import(&savepoint, identity()).await.unwrap();
        assert_eq!(state_of(&direct, &saved).await.ok(), Some(saved.checkpoint), "{seed}");
    }
}
