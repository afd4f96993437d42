//! Savepoints: copies of a checkpoint that stay until a user deletes them.
//!
//! One counts from the moment that its manifest exists, which is written last and removed first.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use millrace_dataflow::SavepointReference;
use object_store::path::Path;

use crate::error::Result;
use crate::layout::{self, SAVEPOINTS};
use crate::leftovers::Leftovers;
use crate::{Manifest, Store, StoreError, Tenure};

const COPIES_AT_ONCE: usize = 16;

/// How often a running job may commit just as its checkpoint is being copied. Each try copies only
/// what the earlier ones have not.
const TRIES: usize = 100;
const RELEASE_POLL: Duration = Duration::from_millis(30);

impl Store {
    /// The names of the savepoints, oldest first.
    pub async fn savepoints(&self) -> Result<Vec<String>> {
        let mut objects = self.list(SAVEPOINTS).await?;
        objects.sort_by_key(|object| object.last_modified);
        let name_if_manifest = |object: &Path| {
            savepoint_of(object).filter(|name| *object == layout::savepoint_manifest(name))
        };
        Ok(objects.iter().filter_map(|object| name_if_manifest(&object.location)).collect())
    }

    /// The names under which a crash has left part of a savepoint.
    pub async fn unfinished_savepoints(&self) -> Result<BTreeSet<String>> {
        let objects = self.names(SAVEPOINTS).await?;
        let mut names: BTreeSet<_> = objects.iter().filter_map(savepoint_of).collect();
        names.retain(|name| !objects.contains(&layout::savepoint_manifest(name)));
        Ok(names)
    }

    /// Saves the newest checkpoint without disturbing a job that runs, and gives its manifest.
    ///
    /// It waits for one whose output is out, since a restore would not write that.
    pub async fn save_newest(&self, name: &str) -> Result<Manifest> {
        let taken = || StoreError::Savepoint(format!("the savepoint `{name}` exists already"));
        if self.has_savepoint(name).await? {
            return Err(taken());
        }
        for _ in 0..TRIES {
            let newest = self.newest_manifest().await?.ok_or_else(|| {
                StoreError::Savepoint("the job has no checkpoint to save".to_owned())
            })?;
            let attempt = async {
                let manifest = Manifest::decode(newest.as_ref(), &self.get(&newest).await?)?;
                if manifest.snapshot.unreleased_sink().is_some() {
                    tokio::time::sleep(RELEASE_POLL).await;
                    return Ok(None);
                }
                let objects = self.needed_by(&manifest).await?;
                // A later commit may have truncated a journal before it was listed.
                if self.newest_manifest().await?.as_ref() != Some(&newest) {
                    return Ok(None);
                }
                let is_new = self.save(name, &manifest, objects).await?;
                is_new.then_some(Some(manifest)).ok_or_else(taken)
            };
            match attempt.await {
                Ok(Some(manifest)) => return Ok(manifest),
                Ok(None) => {}
                Err(StoreError::Damaged { .. })
                    if self.newest_manifest().await?.as_ref() != Some(&newest) => {}
                Err(error) => return Err(error),
            }
        }
        Err(StoreError::Savepoint(
            "no checkpoint could be copied with its output written; run the job if it was killed, \
             stop it with Ctrl-C, and try again"
                .into(),
        ))
    }

    /// Removes a savepoint, or what there is of an unfinished one.
    pub async fn delete_savepoint(&self, name: &str) -> Result<()> {
        check(name)?;
        let objects = self.names(layout::savepoint(name)).await?;
        if objects.is_empty() {
            return Err(no_savepoint(name, &self.savepoints().await?));
        }
        self.delete(vec![layout::savepoint_manifest(name)]).await?;
        self.delete(objects).await?;
        Leftovers::of_savepoint(self.location(), name).remove().await;
        Ok(())
    }

    async fn has_savepoint(&self, name: &str) -> Result<bool> {
        check(name)?;
        Ok(self.names(layout::savepoint(name)).await?.contains(&layout::savepoint_manifest(name)))
    }

    /// The state of `manifest`, and the groups of its journals.
    async fn needed_by(&self, manifest: &Manifest) -> Result<BTreeSet<Path>> {
        let journals = layout::journals(&manifest.identity);
        // A listing can miss one new group and find the next. A second has no gap up to where the
        // first ended.
        let (first, mut groups) =
            (self.names(journals.clone()).await?, self.names(journals).await?);
        let ends: Vec<_> =
            first.chunk_by(|a, b| a.parent() == b.parent()).filter_map(<[_]>::last).collect();
        groups.retain(|group| ends.iter().any(|&e| e.parent() == group.parent() && group <= e));
        Ok(manifest.released().files().into_iter().chain(groups).collect())
    }

    /// False if another savepoint has taken the name.
    async fn save(&self, name: &str, manifest: &Manifest, objects: BTreeSet<Path>) -> Result<bool> {
        // A name always means the same content, so what an earlier try copied is good.
        let mut spare: HashSet<_> =
            self.names(layout::savepoint(name)).await?.into_iter().collect();
        let copies: Vec<_> = (objects.into_iter())
            .map(|object| (layout::in_savepoint(name, &object), object))
            .filter(|(copy, _)| !spare.remove(copy))
            .collect();
        stream::iter(copies)
            .map(|(copy, object)| async move { self.copy(&object, &copy).await })
            .buffer_unordered(COPIES_AT_ONCE)
            .try_collect::<()>()
            .await?;
        let content = manifest.released().encode().into();
        let is_new = self.create(&layout::savepoint_manifest(name), content).await?;
        if is_new {
            self.delete(spare.into_iter().collect()).await?;
        }
        Ok(is_new)
    }
}

impl Tenure {
    /// Saves the last committed manifest, between checkpoints. A savepoint that has the name
    /// already stays as it is, so the call can be repeated.
    pub async fn take_savepoint(&self, name: &str, manifest: &Manifest) -> Result<()> {
        let store = self.store();
        if !store.has_savepoint(name).await? {
            let objects = store.needed_by(manifest).await?;
            // A successor may have truncated a journal before it was listed.
            self.confirm().await?;
            store.save(name, manifest, objects).await?;
        }
        Ok(())
    }
}

pub(crate) fn no_savepoint(reference: &str, names: &[String]) -> StoreError {
    let others = match names {
        [] => "the job has none".to_owned(),
        names => format!("the job has `{}`", names.join("`, `")),
    };
    StoreError::Savepoint(format!("there is no savepoint `{reference}`; {others}"))
}

fn check(name: &str) -> Result<()> {
    SavepointReference::check_name(name).map_err(StoreError::Savepoint)
}

fn savepoint_of(object: &Path) -> Option<String> {
    object.parts().nth(1).map(|name| name.as_ref().to_owned())
}
