//! Loading and committing manifests, and collecting what they no longer need.

use std::collections::HashSet;

use millrace_dataflow::Epoch;
use object_store::path::Path;
use parking_lot::Mutex;

use crate::error::Result;
use crate::layout::{self, DATA, MANIFESTS, TERMS, term_of};
use crate::leftovers::Leftovers;
use crate::{Manifest, Store, StoreError};

/// A commit knows what it replaces. Files that no manifest ever named are found only by a listing,
/// which is made with each new assignment and after this many commits.
const COMMITS_PER_SWEEP: u64 = 64;

/// One coordinator's hold on a store.
///
/// A coordinator that has been replaced may not know it, and can still write. Two rules make that
/// harmless, given that its successor claims before it reads or writes:
///
/// - Write, confirm, and only then act on the write. The successor sees all that was acted on.
/// - Choose what to remove, confirm, and only then remove it. None of it is the successor's.
pub struct Tenure {
    store: Store,
    term: u32,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// The number of this term's next manifest.
    sequence: u64,
    /// Whether this term has decided where the job stands. Until then nothing is known as garbage.
    is_settled: bool,
    /// Every manifest that a successor might load, with the files that it names.
    live: HashSet<Path>,
    /// That of this term's last commit.
    epoch: Option<Epoch>,
    /// What this term has written to the object that marks the store as started.
    mark: Option<String>,
}

impl Ledger {
    fn is_sweep_due(&self, next: &Manifest) -> bool {
        self.epoch != Some(next.epoch) || self.sequence.is_multiple_of(COMMITS_PER_SWEEP)
    }
}

impl Tenure {
    pub(crate) fn new(store: Store, term: u32) -> Self {
        Self { store, term, ledger: Mutex::default() }
    }

    /// The number of this coordinator.
    pub fn term(&self) -> u32 {
        self.term
    }

    /// The store that is held.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Where the job stands, unless it has never started.
    pub async fn load(&self) -> Result<Option<Manifest>> {
        let loaded = self.load_unconfirmed().await;
        // What looks like damage may be a successor's collection.
        self.confirm().await?;
        self.ledger.lock().is_settled |= loaded.is_ok();
        loaded
    }

    /// The last value of `restoreFrom` that was applied, which is known even without a manifest.
    pub async fn last_restore(&self) -> Result<Option<String>> {
        match self.store.get(&layout::started()).await {
            Ok(mark) => Ok((!mark.is_empty()).then(|| String::from_utf8_lossy(&mark).into_owned())),
            Err(StoreError::Damaged { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn load_unconfirmed(&self) -> Result<Option<Manifest>> {
        let has_started = self.store.names(TERMS).await?.contains(&layout::started());
        let Some(newest) = self.store.newest_manifest().await? else {
            let lost = StoreError::damaged(format!("{MANIFESTS}/*.json"), "missing");
            return if has_started { Err(lost) } else { Ok(None) };
        };
        let manifest = Manifest::decode(newest.as_ref(), &self.store.get(&newest).await?)?;
        if term_of(&newest) < self.term {
            // A predecessor's last manifest may yet arrive, and name files that this term collects.
            // The copy outranks it, and on a full disk it takes no room.
            self.store.copy(&newest, &self.announce(&manifest)).await?;
        }
        Ok(Some(manifest))
    }

    /// Makes `manifest` the job's state, and removes what only earlier ones needed.
    ///
    /// No data file may be on its way into a later manifest.
    pub async fn commit(&self, manifest: &Manifest) -> Result<()> {
        let object = self.announce(manifest);
        let written = self.store.put(&object, manifest.encode().into()).await;
        if let Err(StoreError::Full) = written {
            self.collect(manifest).await?;
        }
        written?;
        let mut needed = manifest.files();
        needed.insert(object);
        let restored_from = manifest.restored_from.clone().unwrap_or_default();
        let (is_marked, is_sweep_due) = {
            let ledger = self.ledger.lock();
            (ledger.mark.as_ref() == Some(&restored_from), ledger.is_sweep_due(manifest))
        };
        if !is_marked {
            self.store.put(&layout::started(), restored_from.clone().into()).await?;
            self.ledger.lock().mark = Some(restored_from);
        }
        if is_sweep_due {
            self.sweep(&needed).await?;
        } else {
            let replaced = self.ledger.lock().live.difference(&needed).cloned().collect();
            self.remove(replaced).await?;
        }
        let mut ledger = self.ledger.lock();
        (ledger.live, ledger.epoch, ledger.is_settled) = (needed, Some(manifest.epoch), true);
        Ok(())
    }

    /// Removes the data that neither `manifest` nor the stored one needs. It writes nothing, so it
    /// works on a full volume.
    ///
    /// No other data file may be on its way into a manifest.
    pub async fn collect(&self, manifest: &Manifest) -> Result<()> {
        let needed = {
            let ledger = self.ledger.lock();
            ledger.is_settled.then(|| &manifest.files() | &ledger.live)
        };
        match needed {
            Some(needed) => self.sweep(&needed).await,
            None => Ok(()),
        }
    }

    /// Forgets the job, even if what is stored cannot be read. Its savepoints stay.
    pub async fn clear(&self) -> Result<()> {
        self.remove(vec![layout::started()]).await?;
        self.sweep(&HashSet::new()).await?;
        let mut ledger = self.ledger.lock();
        *ledger = Ledger { sequence: ledger.sequence, ..Ledger::default() };
        Ok(())
    }

    /// Removes objects that were chosen before this call, unless this coordinator is fenced.
    pub(crate) async fn remove(&self, objects: Vec<Path>) -> Result<()> {
        self.confirm().await?;
        self.store.delete(objects).await
    }

    /// Keeps the files of `manifest` from collection until the next commit.
    pub(crate) fn protect(&self, manifest: &Manifest) {
        self.ledger.lock().live.extend(manifest.files());
    }

    /// Names the next manifest. It is live from now on, since a write that fails may still arrive.
    fn announce(&self, manifest: &Manifest) -> Path {
        self.protect(manifest);
        let mut ledger = self.ledger.lock();
        let object = layout::manifest(self.term, ledger.sequence);
        ledger.sequence += 1;
        ledger.live.insert(object.clone());
        object
    }

    async fn sweep(&self, needed: &HashSet<Path>) -> Result<()> {
        let mut garbage = self.store.names(MANIFESTS).await?;
        garbage.extend(self.store.names(DATA).await?);
        garbage.retain(|object| term_of(object) > 0 && !needed.contains(object));
        let leftovers = Leftovers::find(self.store.location()).await;
        self.remove(garbage).await?;
        leftovers.remove().await;
        Ok(())
    }
}
