//! What a directory gathers that `object_store` neither lists nor removes: the temporary file of
//! a write that was killed, named `OBJECT#N`, and folders that have become empty.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Location;
use crate::layout::{DATA, FOLDERS, SAVEPOINTS};

/// No write takes this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// Paths to remove. One that cannot be read or removed is left for the next time.
#[derive(Default)]
pub struct Leftovers(Vec<PathBuf>);

impl Leftovers {
    pub async fn find(location: Option<&Location>) -> Self {
        let Some(Location::Directory(root)) = location.cloned() else { return Self::default() };
        let search = move || {
            let mut found = Self::default();
            for folder in FOLDERS.into_iter().filter(|&folder| folder != SAVEPOINTS) {
                // Data files are the large ones, and none is being written during a collection.
                let age = if folder == DATA { Duration::ZERO } else { ABANDONED_AFTER };
                found.search(&root.join(folder), age);
            }
            found
        };
        tokio::task::spawn_blocking(search).await.unwrap_or_default()
    }

    /// The folders of a savepoint whose files are gone.
    pub fn of_savepoint(location: Option<&Location>, name: &str) -> Self {
        let mut found = Self::default();
        if let Some(Location::Directory(root)) = location {
            let folder = root.join(SAVEPOINTS).join(name);
            found.search(&folder, Duration::ZERO);
            found.0.push(folder);
        }
        found
    }

    /// A folder that is not empty stays.
    pub async fn remove(self) {
        for path in self.0 {
            let remove = move || fs::remove_file(&path).or_else(|_| fs::remove_dir(&path));
            let _ = tokio::task::spawn_blocking(remove).await;
        }
    }

    fn search(&mut self, folder: &Path, age: Duration) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder {
                self.search(&entry.path(), age);
            }
            let is_old = || {
                let modified = entry.metadata().and_then(|metadata| metadata.modified());
                modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= age)
            };
            if (is_folder || is_temporary(&entry.file_name().to_string_lossy())) && is_old() {
                self.0.push(entry.path());
            }
        }
    }
}

fn is_temporary(name: &str) -> bool {
    name.split_once('#').is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}
