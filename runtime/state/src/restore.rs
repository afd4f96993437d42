//! Bringing a savepoint back, into the job that took it or into another.

use std::collections::BTreeMap;

use millrace_dataflow::{Epoch, Identity, SavepointReference};
use object_store::path::Path;

use crate::error::Result;
use crate::savepoint::no_savepoint;
use crate::{Blob, Manifest, Store, StoreError, Tenure, journal, layout};

/// A savepoint that has been found.
pub struct Savepoint {
    /// The checkpoint that it holds.
    pub manifest: Manifest,
    store: Store,
    name: String,
}

impl Store {
    /// Finds `NAME` in this store, or `JOB/NAME` in the store beside it, which is only read.
    pub async fn savepoint(&self, reference: &str) -> Result<Savepoint> {
        let SavepointReference { job, name } = reference.parse().map_err(StoreError::Savepoint)?;
        let store = match job {
            Some(job) => self.sibling(&job).await?,
            None => self.clone(),
        };
        let names = store.savepoints().await?;
        if !names.contains(&name) {
            return Err(no_savepoint(reference, &names));
        }
        let object = layout::savepoint_manifest(&name);
        let bytes = store.get(&object).await.map_err(of_savepoint)?;
        let manifest = Manifest::decode(object.as_ref(), &bytes).map_err(of_savepoint)?;
        Ok(Savepoint { manifest, store, name })
    }

    async fn sibling(&self, job: &str) -> Result<Self> {
        let absent = |place| StoreError::Savepoint(format!("the job `{job}` has no store {place}"));
        let location = self.location().ok_or_else(|| absent("here".to_owned()))?.sibling(job);
        Self::find(&location).await?.ok_or_else(|| absent(format!("at {location}")))
    }
}

impl Tenure {
    /// Copies a savepoint into this store, and gives the manifest that would make it the state of
    /// `identity`. Every byte is checked first, as that commit removes the state that the job has.
    pub async fn import(&self, savepoint: &Savepoint, identity: Identity) -> Result<Manifest> {
        let epoch = Epoch { term: self.term(), assignment: 0 };
        let mut manifest =
            Manifest { identity, epoch, completed: false, ..savepoint.manifest.released() };
        self.import_data(savepoint, &mut manifest).await.map_err(of_savepoint)?;
        self.import_journals(savepoint, &manifest.identity).await.map_err(of_savepoint)?;
        self.protect(&manifest);
        Ok(manifest)
    }

    /// The files get new names, as their old ones may mean something else in this store.
    async fn import_data(&self, savepoint: &Savepoint, manifest: &mut Manifest) -> Result<()> {
        let mut files = BTreeMap::<String, Vec<&mut Blob>>::new();
        let channels = manifest.snapshot.steps.values_mut().flat_map(|step| &mut step.segments);
        for blob in channels.flat_map(|channel| &mut channel.blobs) {
            files.entry(blob.file.clone()).or_default().push(blob);
        }
        for (number, (file, blobs)) in files.into_iter().enumerate() {
            let object = layout::in_savepoint(&savepoint.name, &layout::data(&file));
            let bytes = savepoint.store.get(&object).await?;
            let renamed = format!("{}-{}-{number}", manifest.epoch, manifest.identity.incarnation);
            for blob in blobs {
                if !blob.is_in(&bytes) {
                    return Err(StoreError::damaged(object, "corrupt"));
                }
                blob.file.clone_from(&renamed);
            }
            self.store().put(&layout::data(&renamed), bytes.into()).await?;
        }
        Ok(())
    }

    async fn import_journals(&self, savepoint: &Savepoint, identity: &Identity) -> Result<()> {
        let journals = layout::journals(&savepoint.manifest.identity);
        let saved = layout::in_savepoint(&savepoint.name, &journals);
        let imported = layout::journals(identity);
        for group in savepoint.store.names(saved.clone()).await? {
            let bytes = savepoint.store.get(&group).await?;
            journal::decode_group(&group, &bytes)?;
            let step_and_position = group.prefix_match(&saved).into_iter().flatten();
            let copy: Path = imported.parts().chain(step_and_position).collect();
            self.store().put(&copy, bytes.into()).await?;
        }
        Ok(())
    }
}

/// Damage to a savepoint calls for other advice than damage to the job's own checkpoint.
fn of_savepoint(error: StoreError) -> StoreError {
    match error {
        StoreError::Damaged { object, problem } => StoreError::Savepoint(format!(
            "the savepoint's file {object} is {problem}; restore it from a backup, or set \
             `checkpoint.restoreFrom` to another savepoint"
        )),
        other => other,
    }
}
