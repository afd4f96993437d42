//! Rejected rows that nothing reads, kept as files of JSON lines until a user clears them.

use bytes::Bytes;
use object_store::path::Path;

use crate::error::Result;
use crate::layout::DEAD_LETTERS;
use crate::{Manifest, Store, Tenure};

/// How many dead letters there are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeadLetters {
    /// Their number.
    pub rows: u64,
    /// Their size.
    pub bytes: u64,
}

/// One file of dead letters.
pub struct DeadLetterFile {
    object: Path,
    size: DeadLetters,
}

impl std::iter::Sum for DeadLetters {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self { rows: a.rows + b.rows, bytes: a.bytes + b.bytes })
    }
}

impl Store {
    /// The files of dead letters, oldest first.
    pub async fn dead_letter_files(&self) -> Result<Vec<DeadLetterFile>> {
        let describe = |meta: object_store::ObjectMeta| {
            let name = meta.location.filename()?.strip_suffix(".jsonl")?;
            let rows = name.rsplit_once('-')?.1.parse().ok()?;
            Some(DeadLetterFile {
                object: meta.location,
                size: DeadLetters { rows, bytes: meta.size },
            })
        };
        let mut objects = self.list(DEAD_LETTERS).await?;
        objects.sort_by_key(|object| object.last_modified);
        Ok(objects.into_iter().filter_map(describe).collect())
    }

    /// Counts the dead letters, without reading them.
    pub async fn count_dead_letters(&self) -> Result<DeadLetters> {
        Ok(self.dead_letter_files().await?.iter().map(|file| file.size).sum())
    }

    /// The JSON lines of a file.
    pub async fn read_dead_letters(&self, file: &DeadLetterFile) -> Result<Bytes> {
        self.get(&file.object).await
    }

    /// Removes a file.
    pub async fn delete_dead_letters(&self, file: &DeadLetterFile) -> Result<()> {
        self.delete(vec![file.object.clone()]).await
    }
}

impl Tenure {
    /// Removes all dead letters.
    pub async fn forget_dead_letters(&self) -> Result<()> {
        let files = self.store().dead_letter_files().await?;
        self.remove(files.into_iter().map(|file| file.object).collect()).await
    }

    /// Releases the dead letters of a committed manifest. Doing so again repeats none.
    pub async fn release_dead_letters(&self, manifest: &Manifest) -> Result<DeadLetters> {
        // A restore takes the checkpoints' numbers back, and renews the incarnation.
        let (checkpoint, incarnation) = (manifest.checkpoint, &manifest.identity.incarnation);
        let mut released = Vec::new();
        for (part, staged) in manifest.snapshot.dead_letters.iter().enumerate() {
            let name = format!("{checkpoint:012}-{incarnation}-{part:04}-{}.jsonl", staged.rows);
            let lines = self.store().read(&staged.blob).await?;
            released.push(DeadLetters { rows: staged.rows, bytes: lines.len() as u64 });
            self.store().put(&Path::from_iter([DEAD_LETTERS, &name]), lines.into()).await?;
        }
        Ok(released.into_iter().sum())
    }
}
