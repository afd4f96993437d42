//! Who is in charge of a store.

use object_store::PutPayload;
use object_store::path::Path;

use crate::error::Result;
use crate::layout::{self, DATA, DEAD_LETTERS, JOURNAL, MANIFESTS, TERMS, term_of};
use crate::{Store, StoreError, Tenure};

/// The last coordinator to claim a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    /// Its number.
    pub term: u32,
    /// Where it is reached, until it resigns. Empty if a full volume had no room for it.
    pub address: Option<String>,
    /// The name of the newest manifest, which changes with each commit.
    pub newest_manifest: Option<String>,
}

impl Store {
    /// Takes charge, which fences every earlier coordinator. Of two that try at once, one is fenced.
    pub async fn claim(&self, address: &str) -> Result<Tenure> {
        let term = self.last_term().await? + 1;
        let (object, address) = (layout::term(term), PutPayload::from(address.to_owned()));
        let is_won = match self.create(&object, address.clone()).await {
            // An empty file needs no room, and only the holder may remove what fills the volume.
            Err(StoreError::Full) => self.create(&object, PutPayload::new()).await?,
            outcome => outcome?,
        };
        // Only a second write shows whether the storage would have refused a rival's.
        let is_overwritten = is_won && self.is_overwritten(&object, address).await?;
        // The name is also free if its owner has been replaced since.
        let mut terms = self.names(TERMS).await?;
        if !is_won || newest(&terms) != term {
            return Err(StoreError::Fenced);
        }
        if is_overwritten {
            return Err(StoreError::Unusable(
                "its server ignores conditional writes (`If-None-Match`), which keep two \
                 coordinators apart; use one that honours them"
                    .to_owned(),
            ));
        }
        terms.retain(|other| (1..term).contains(&term_of(other)));
        self.delete(terms).await?;
        Ok(Tenure::new(self.clone(), term))
    }

    /// Who is in charge, unless nobody has ever been.
    pub async fn holder(&self) -> Result<Option<Holder>> {
        let terms = self.names(TERMS).await?;
        let term = newest(&terms);
        if term == 0 {
            return Ok(None);
        }
        let address = if terms.contains(&layout::resignation(term)) {
            None
        } else {
            let address = self.get(&layout::term(term)).await.map_err(|error| match error {
                StoreError::Damaged { .. } => StoreError::Storage("it is changing hands".into()),
                other => other,
            })?;
            Some(String::from_utf8_lossy(&address).into_owned())
        };
        let newest_manifest = self.newest_manifest().await?.map(String::from);
        Ok(Some(Holder { term, address, newest_manifest }))
    }

    async fn is_overwritten(&self, object: &Path, content: PutPayload) -> Result<bool> {
        match self.create(object, content).await {
            Err(StoreError::Full) => Ok(false),
            outcome => outcome,
        }
    }

    /// Manifests count too: in a copy, they may be newer than the terms.
    ///
    /// Fails if there is neither but the folders hold files, which a commit could take for garbage.
    async fn last_term(&self) -> Result<u32> {
        let mut found = Vec::new();
        for folder in [MANIFESTS, TERMS] {
            found.extend(self.names(folder).await?);
        }
        let last = newest(&found);
        if last == 0 {
            for folder in [DATA, JOURNAL, DEAD_LETTERS] {
                found.extend(self.names(folder).await?);
            }
            if let Some(stranger) = found.first() {
                // It may also be the work of a coordinator that has claimed the store meanwhile.
                let is_claimed = newest(&self.names(TERMS).await?) > 0;
                let foreign = StoreError::Foreign(stranger.to_string());
                return Err(if is_claimed { StoreError::Fenced } else { foreign });
            }
        }
        Ok(last)
    }
}

impl Tenure {
    /// Fails if another coordinator has claimed the store since.
    pub async fn confirm(&self) -> Result<()> {
        let is_newest = newest(&self.store().names(TERMS).await?) == self.term();
        is_newest.then_some(()).ok_or(StoreError::Fenced)
    }

    /// Tells a standby that it need not wait for this coordinator.
    pub async fn resign(&self) -> Result<()> {
        self.store().put(&layout::resignation(self.term()), PutPayload::new()).await
    }
}

fn newest(objects: &[Path]) -> u32 {
    objects.iter().map(term_of).max().unwrap_or(0)
}
