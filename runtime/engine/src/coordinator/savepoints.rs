//! Takes and restores savepoints, and remembers how that went.

use millrace_state::{Manifest, StoreError, Tenure};

#[derive(Default)]
pub struct Savepoints {
    pub names: Vec<String>,
    /// The last that could not be taken, and why. The job does not wait for it, or try it again.
    failure: Option<(String, String)>,
}

impl Savepoints {
    pub async fn list(&mut self, tenure: &Tenure) -> Result<(), StoreError> {
        self.names = tenure.store().savepoints().await?;
        Ok(())
    }

    /// Takes note of the savepoint that is ordered now, and gives it if it is yet to be tried.
    pub fn order(&mut self, name: Option<String>) -> Option<String> {
        self.failure.take_if(|(failed, _)| Some(&*failed) != name.as_ref());
        name.filter(|name| self.failure.is_none() && !self.names.contains(name))
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.as_ref().map(|(_, cause)| cause.clone())
    }

    pub async fn take(
        &mut self,
        tenure: &Tenure,
        name: &str,
        manifest: &Manifest,
    ) -> Result<(), StoreError> {
        match tenure.take_savepoint(name, manifest).await {
            Ok(()) => tracing::info!("saved checkpoint {} as `{name}`", manifest.checkpoint),
            Err(StoreError::Fenced) => return Err(StoreError::Fenced),
            Err(error) => self.failure = Some((name.to_owned(), error.to_string())),
        }
        self.list(tenure).await
    }
}

/// `wanted`, with the state of the savepoint that it names copied into the store.
pub async fn import(tenure: &Tenure, wanted: &Manifest) -> Result<Manifest, StoreError> {
    let reference = wanted.restored_from.as_deref().unwrap_or_default();
    let savepoint = tenure.store().savepoint(reference).await?;
    let Manifest { epoch, snapshot, .. } =
        tenure.import(&savepoint, wanted.identity.clone()).await?;
    Ok(Manifest { epoch, snapshot, ..wanted.clone() })
}
