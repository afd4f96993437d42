//! An object store. What it has acknowledged is durable, and that is all that it promises.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use millrace_state::Store;
use object_store::path::Path;
use object_store::{CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult};
use object_store::{MultipartUpload, ObjectMeta, ObjectStore, PutMode, PutMultipartOptions};
use object_store::{PutOptions, PutPayload, PutResult, Result};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Caller;
use crate::simulation::world::{Sabotage, Sight, Step};

#[derive(Default)]
pub struct Storage {
    objects: Mutex<Objects>,
    /// What would survive a crash, if the store acknowledges writes before it syncs them.
    synced: Mutex<Objects>,
}

/// Oldest first, as an order by name would depend on the incarnation.
type Objects = Vec<Object>;

#[derive(Clone)]
pub struct Object {
    pub path: Path,
    pub bytes: Bytes,
    pub landed: Instant,
    pub is_late: bool,
}

/// One process's way to the storage.
#[derive(Clone)]
struct Client {
    storage: Arc<Storage>,
    caller: Caller,
    /// What it has listed of the terms since its last claim, if the store does not fence.
    stale_terms: Arc<Mutex<Option<Objects>>>,
}

impl Storage {
    pub fn open(self: &Arc<Self>, caller: Caller) -> Store {
        Store::of(Arc::new(Client { storage: self.clone(), caller, stale_terms: Arc::default() }))
    }

    pub fn copy(&self) -> Arc<Self> {
        let objects = self.objects.lock().clone();
        Arc::new(Self { synced: objects.clone().into(), objects: objects.into() })
    }

    pub fn under(&self, folder: &str) -> Objects {
        let is_under = |object: &&Object| {
            object.path.as_ref().strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
        };
        self.objects.lock().iter().filter(is_under).cloned().collect()
    }

    /// The highest that has been claimed.
    pub fn term(&self) -> u32 {
        self.under("terms").iter().filter_map(Object::term).max().unwrap_or(0)
    }

    fn get(&self, path: &Path) -> Result<Object> {
        let found = self.objects.lock().iter().find(|object| object.path == *path).cloned();
        found.ok_or_else(|| Error::NotFound { path: path.to_string(), source: "absent".into() })
    }

    fn put(&self, caller: &Caller, path: Path, bytes: Bytes, is_late: bool) {
        caller.trace(format_args!("writes {path}"));
        let object = Object { path, bytes, landed: Instant::now(), is_late };
        let is_manifest = object.path.as_ref().starts_with("manifests");
        if is_late && is_manifest && object.term() < Some(self.term()) {
            caller.world.sight(Sight::LateManifest);
        }
        if caller.world.suffers(Sabotage::StoreLosesWrites) {
            let (mut objects, mut synced) = (self.objects.lock(), self.synced.lock());
            if is_term(&object.path) && object.term().is_some() {
                objects.retain(|object| is_term(&object.path));
                objects.extend(synced.iter().filter(|object| !is_term(&object.path)).cloned());
            } else if is_manifest && caller.world.one_in(4) {
                synced.clone_from(&objects);
            }
        }
        let mut objects = self.objects.lock();
        objects.retain(|other| other.path != object.path);
        objects.push(object);
    }
}

impl Object {
    /// That with which its name starts.
    pub fn term(&self) -> Option<u32> {
        self.path.filename()?.get(..6)?.parse().ok()
    }

    fn describe(&self) -> ObjectMeta {
        let (location, size) = (self.path.clone(), self.bytes.len() as u64);
        ObjectMeta { location, size, last_modified: Default::default(), e_tag: None, version: None }
    }
}

impl Client {
    async fn request<T: 'static>(
        &self,
        step: Step,
        effect: impl FnOnce(&Storage, &Caller, bool) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let storage = self.storage.clone();
        let answer = self.caller.request(step, move |by, is_late| effect(&storage, by, is_late));
        answer.await.map_err(|error| Error::Generic { store: "simulated", source: error.into() })?
    }

    /// An object that comes or goes during a listing may or may not be in it.
    async fn scan(self, folder: Path) -> Result<Objects> {
        let (world, listed) = (&self.caller.world, folder.clone());
        let list = move |storage: &Storage, _: &Caller, _| Ok(storage.under(listed.as_ref()));
        let mut found = self.request(Step::Read, list).await?;
        if world.one_in(2) {
            let mut later = self.storage.under(folder.as_ref());
            let is_in = |objects: &Objects, it: &Object| objects.iter().any(|o| o.path == it.path);
            found.retain(|object| is_in(&later, object) || world.one_in(2));
            later.retain(|object| !is_in(&found, object) && world.one_in(2));
            found.extend(later);
        }
        if world.suffers(Sabotage::StoreDoesNotFence) && folder.as_ref() == "terms" {
            found = self.stale_terms.lock().get_or_insert(found).clone();
        }
        Ok(found)
    }

    /// One request, as on S3, of which only a part may have been done when it fails.
    async fn remove(self, paths: Vec<Path>) -> Result<Vec<Path>> {
        if paths.is_empty() {
            return Ok(paths);
        }
        let remove = move |storage: &Storage, caller: &Caller, is_late: bool| {
            let is_doomed = |object: &mut Object| {
                paths.contains(&object.path) && !(is_late && caller.world.one_in(3))
            };
            for object in storage.objects.lock().extract_if(.., is_doomed) {
                caller.trace(format_args!("removes {}", object.path));
            }
            Ok(paths)
        };
        self.request(Step::Write, remove).await
    }
}

#[async_trait]
impl ObjectStore for Client {
    async fn put_opts(&self, path: &Path, body: PutPayload, how: PutOptions) -> Result<PutResult> {
        let path = path.clone();
        self.stale_terms.lock().take_if(|_| how.mode == PutMode::Create && is_term(&path));
        let put = move |storage: &Storage, caller: &Caller, is_late| {
            if how.mode == PutMode::Create && storage.get(&path).is_ok() {
                return Err(Error::AlreadyExists { path: path.into(), source: "taken".into() });
            }
            storage.put(caller, path, body.into(), is_late);
            Ok(PutResult { e_tag: None, version: None, extensions: Default::default() })
        };
        self.request(Step::Write, put).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let path = path.clone();
        let object = self.request(Step::Read, move |storage, _, _| storage.get(&path)).await?;
        let meta = object.describe();
        let range = options.range.map_or(0..meta.size, |it| it.as_range(meta.size).unwrap());
        let bytes = object.bytes.slice(range.start as usize..range.end as usize);
        let payload = GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed());
        let (attributes, extensions) = Default::default();
        Ok(GetResult { payload, meta, range, attributes, extensions })
    }

    async fn copy_opts(&self, from: &Path, to: &Path, _: CopyOptions) -> Result<()> {
        let (from, to) = (from.clone(), to.clone());
        let copy = move |storage: &Storage, caller: &Caller, is_late| {
            storage.get(&from).map(|object| storage.put(caller, to, object.bytes, is_late))
        };
        self.request(Step::Write, copy).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let client = self.clone();
        one_by_one(paths.try_collect().and_then(|paths| client.remove(paths)))
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let scan = self.clone().scan(folder.expect("a store lists its folders").clone());
        one_by_one(scan.map_ok(|found| found.iter().map(Object::describe).collect()))
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("only the search for another job's store needs it")
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("a store writes each object whole")
    }
}

fn is_term(path: &Path) -> bool {
    path.as_ref().starts_with("terms")
}

fn one_by_one<T: Send + 'static>(
    all: impl Future<Output = Result<Vec<T>>> + Send + 'static,
) -> BoxStream<'static, Result<T>> {
    all.map_ok(|all| stream::iter(all).map(Ok)).try_flatten_stream().boxed()
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the storage, as {} sees it", self.caller.process)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
