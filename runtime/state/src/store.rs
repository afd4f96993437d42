//! The objects of one job, and its data files.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::Error::{AlreadyExists, NotFound};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use crate::error::Result;
use crate::layout::{self, MANIFESTS};
use crate::{Blob, Bundle, Location, StoreError};

/// How long a server may take to answer, beyond the time for the content at the slowest rate.
const PATIENCE: Duration = Duration::from_secs(10);
const SLOWEST_BYTES_PER_SECOND: u64 = 1 << 20;

/// The storage of one job.
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    location: Option<Location>,
}

impl Store {
    /// The store at `location`. A directory is made if it is missing.
    pub fn open(location: &Location) -> Result<Self> {
        if let Location::Directory(directory) = location {
            std::fs::create_dir_all(directory).map_err(|error| {
                StoreError::Storage(format!("cannot create {location}: {error}"))
            })?;
        }
        Ok(Self { objects: location.connect()?, location: Some(location.clone()) })
    }

    /// The store at `location`, if there is one. Nothing is written.
    pub async fn find(location: &Location) -> Result<Option<Self>> {
        if matches!(location, Location::Directory(directory) if !directory.is_dir()) {
            return Ok(None);
        }
        let store = Self::open(location)?;
        let folders =
            store.in_time(0, store.objects.list_with_delimiter(None)).await??.common_prefixes;
        let is_ours = |folder: &Path| layout::FOLDERS.contains(&folder.as_ref());
        Ok(folders.iter().any(is_ours).then_some(store))
    }

    /// A store on any storage, such as a simulated one. It has no siblings.
    pub fn of(objects: Arc<dyn ObjectStore>) -> Self {
        Self { objects, location: None }
    }

    /// Writes a data file.
    pub async fn write(&self, bundle: Bundle) -> Result<()> {
        self.put(&layout::data(&bundle.file), bundle.parts.into_iter().collect()).await
    }

    /// Reads and checks a blob.
    pub async fn read(&self, blob: &Blob) -> Result<Bytes> {
        if blob.len == 0 {
            return Ok(Bytes::new());
        }
        let object = layout::data(&blob.file);
        let problem =
            match self.in_time(blob.len, self.objects.get_range(&object, blob.range())).await? {
                Ok(bytes) if blob.matches(&bytes) => return Ok(bytes),
                Ok(_) => "corrupt",
                Err(NotFound { .. }) => "missing",
                // A range beyond the end has no error of its own.
                Err(_) if self.size_of(&object).await? < blob.range().end => "cut short",
                Err(error) => return Err(error.into()),
            };
        Err(StoreError::damaged(object, problem))
    }

    pub(crate) fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub(crate) async fn newest_manifest(&self) -> Result<Option<Path>> {
        Ok(self.names(MANIFESTS).await?.into_iter().rfind(|object| layout::term_of(object) > 0))
    }

    /// The objects under `folder`, by name.
    pub(crate) async fn list(&self, folder: impl Into<Path>) -> Result<Vec<ObjectMeta>> {
        let (mut listing, mut objects) = (self.objects.list(Some(&folder.into())), Vec::new());
        while let Some(object) = self.in_time(0, listing.try_next()).await?? {
            objects.push(object);
        }
        objects.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(objects)
    }

    pub(crate) async fn names(&self, folder: impl Into<Path>) -> Result<Vec<Path>> {
        Ok(self.list(folder).await?.into_iter().map(|object| object.location).collect())
    }

    /// False if the object exists, so that two writers never both think that they wrote it.
    pub(crate) async fn create(&self, object: &Path, content: PutPayload) -> Result<bool> {
        let size = content.content_length() as u64;
        match self
            .in_time(size, self.objects.put_opts(object, content, PutMode::Create.into()))
            .await?
        {
            Ok(_) => Ok(true),
            Err(AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn put(&self, object: &Path, content: PutPayload) -> Result<()> {
        self.in_time(content.content_length() as u64, self.objects.put(object, content)).await??;
        Ok(())
    }

    /// The content of an object that has to be there.
    pub(crate) async fn get(&self, object: &Path) -> Result<Bytes> {
        let found = self.in_time(0, self.objects.get(object)).await?;
        let found = found.map_err(|error| missing(object, error))?;
        Ok(self.in_time(found.meta.size, found.bytes()).await??)
    }

    /// A hard link on a disk, and a copy within the server on S3.
    pub(crate) async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        self.objects.copy(from, to).await.map_err(|error| missing(from, error))
    }

    /// Removes those of `objects` that exist, on S3 in one request for each thousand.
    pub(crate) async fn delete(&self, objects: Vec<Path>) -> Result<()> {
        let mut outcomes = self.objects.delete_stream(stream::iter(objects).map(Ok).boxed());
        while let Some(outcome) = self.in_time(0, outcomes.next()).await? {
            match outcome {
                Ok(_) | Err(NotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    async fn size_of(&self, object: &Path) -> Result<u64> {
        Ok(self.in_time(0, self.objects.head(object)).await??.size)
    }

    /// Gives up on a silent server, so that status can name it. A disk is waited for.
    async fn in_time<T>(&self, bytes: u64, request: impl Future<Output = T>) -> Result<T> {
        let Some(Location::Bucket(url)) = &self.location else { return Ok(request.await) };
        let limit = PATIENCE + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND);
        let silence = |_| StoreError::Storage(format!("{url} did not answer within {limit:?}"));
        tokio::time::timeout(limit, request).await.map_err(silence)
    }
}

fn missing(object: &Path, error: object_store::Error) -> StoreError {
    match error {
        NotFound { .. } => StoreError::damaged(object, "missing"),
        other => other.into(),
    }
}
