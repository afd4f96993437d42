//! Terms, manifests and data files.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use crate::error::Result;
use crate::{Blob, Bundle, Manifest, StoreError};

const TERMS: &str = "terms";
const MANIFESTS: &str = "manifests";
const DATA: &str = "data";
pub(crate) const JOURNAL: &str = "journal";
pub(crate) const DEAD_LETTERS: &str = "dead-letters";

/// The storage of one job.
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
}

impl Store {
    /// The store in a directory, which is made if it is missing.
    pub fn in_directory(directory: &std::path::Path) -> Result<Self> {
        std::fs::create_dir_all(directory).map_err(|error| {
            StoreError::Storage(format!("cannot create {}: {error}", directory.display()))
        })?;
        Ok(Self {
            objects: Arc::new(LocalFileSystem::new_with_prefix(directory)?.with_fsync(true)),
        })
    }

    /// Fails if no coordinator has been here but the store's folders hold files, which a commit
    /// could take for garbage.
    async fn require_ours(&self) -> Result<()> {
        if self.newest_term().await? == 0 {
            for folder in [TERMS, MANIFESTS, DATA, JOURNAL, DEAD_LETTERS] {
                if let Some(stranger) = self.list(folder).await?.first() {
                    return Err(StoreError::Foreign(stranger.location.to_string()));
                }
            }
        }
        Ok(())
    }

    /// Takes charge, which fences every earlier coordinator.
    pub async fn claim(&self) -> Result<Tenure> {
        self.require_ours().await?;
        let term = self.newest_term().await? + 1;
        self.create(&Path::from_iter([TERMS, &format!("{term:06}")]), PutPayload::new()).await?;
        self.delete_where(TERMS, |object| term_of(object) < term).await?;
        Ok(Tenure { store: self.clone(), term, manifests: AtomicU64::new(0) })
    }

    async fn newest_term(&self) -> Result<u32> {
        Ok(self
            .list(TERMS)
            .await?
            .iter()
            .map(|object| term_of(&object.location))
            .max()
            .unwrap_or(0))
    }

    /// The objects under `folder`, by name.
    pub(crate) async fn list(&self, folder: impl Into<Path>) -> Result<Vec<ObjectMeta>> {
        let mut objects: Vec<_> = self.objects.list(Some(&folder.into())).try_collect().await?;
        objects.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(objects)
    }

    /// Fails if the object exists, so that two coordinators never both think that they wrote it.
    pub(crate) async fn create(&self, object: &Path, content: PutPayload) -> Result<()> {
        self.objects.put_opts(object, content, PutMode::Create.into()).await?;
        Ok(())
    }

    pub(crate) async fn put(&self, object: &Path, content: PutPayload) -> Result<()> {
        self.objects.put(object, content).await?;
        Ok(())
    }

    pub(crate) async fn get(&self, object: &Path) -> Result<Bytes> {
        Ok(self.objects.get(object).await?.bytes().await?)
    }

    pub(crate) async fn delete(&self, object: &Path) -> Result<()> {
        match self.objects.delete(object).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn delete_where(
        &self,
        folder: &str,
        is_garbage: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        for object in self.list(folder).await? {
            if is_garbage(&object.location) {
                self.delete(&object.location).await?;
            }
        }
        Ok(())
    }
}

/// The term with which an object's name starts. A stranger's file has none, and counts as 0.
fn term_of(object: &Path) -> u32 {
    let digits = object.filename().and_then(|name| name.split('-').next());
    digits.filter(|digits| digits.len() == 6).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

/// One coordinator's hold on a store.
///
/// A coordinator that has been replaced may not know it, and can still write. So whatever acts on
/// a write confirms afterwards that no newer term exists: its successor claims before it reads,
/// and so sees every write that was confirmed.
pub struct Tenure {
    store: Store,
    term: u32,
    manifests: AtomicU64,
}

impl Tenure {
    /// The number of this coordinator.
    pub fn term(&self) -> u32 {
        self.term
    }

    /// The store that is held.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Fails if another coordinator has claimed the store since.
    pub async fn confirm(&self) -> Result<()> {
        if self.store.newest_term().await? == self.term { Ok(()) } else { Err(StoreError::Fenced) }
    }

    /// Where the job stands, unless it has never started.
    pub async fn load(&self) -> Result<Option<Manifest>> {
        let manifests = self.store.list(MANIFESTS).await?.into_iter().map(|meta| meta.location);
        let Some(newest) = manifests.rev().find(|object| term_of(object) > 0) else {
            return Ok(None);
        };
        Manifest::decode(newest.as_ref(), &self.store.get(&newest).await?).map(Some)
    }

    /// Makes `manifest` the job's state, and removes what only earlier ones needed.
    ///
    /// No data file of the current epoch may be on its way into a later manifest.
    pub async fn commit(&self, manifest: &Manifest) -> Result<()> {
        let sequence = self.manifests.fetch_add(1, Ordering::Relaxed);
        let object = Path::from_iter([MANIFESTS, &format!("{:06}-{sequence:012}.json", self.term)]);
        self.store.create(&object, manifest.encode().into()).await?;
        self.confirm().await?;

        let is_ours = |other: &Path| (1..=self.term).contains(&term_of(other));
        self.store.delete_where(MANIFESTS, |other| is_ours(other) && *other != object).await?;
        let needed: HashSet<_> = manifest.snapshot.blobs().map(|blob| &*blob.file).collect();
        let is_needed = |file: &Path| file.filename().is_some_and(|name| needed.contains(name));
        self.store.delete_where(DATA, |file| is_ours(file) && !is_needed(file)).await
    }

    /// Forgets the job, even if what is stored cannot be read.
    pub async fn clear(&self) -> Result<()> {
        self.store.delete_where(MANIFESTS, |object| term_of(object) > 0).await
    }

    /// Writes a data file.
    pub async fn write(&self, bundle: Bundle) -> Result<()> {
        let object = Path::from_iter([DATA, &bundle.file]);
        self.store.put(&object, bundle.parts.into_iter().collect()).await
    }

    /// Reads and checks a blob.
    pub async fn read(&self, blob: &Blob) -> Result<Bytes> {
        if blob.len == 0 {
            return Ok(Bytes::new());
        }
        let object = Path::from_iter([DATA, &blob.file]);
        match self.store.objects.get_range(&object, blob.offset..blob.offset + blob.len).await {
            Ok(bytes) if crc32fast::hash(&bytes) == blob.crc32 => Ok(bytes),
            Ok(_) => Err(StoreError::damaged(object, "corrupt")),
            Err(object_store::Error::NotFound { .. }) => {
                Err(StoreError::damaged(object, "missing"))
            }
            Err(error) => Err(error.into()),
        }
    }
}
