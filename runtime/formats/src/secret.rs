//! Credentials, which are read only when a connection is made.

use std::io;
use std::path::PathBuf;

/// A Kubernetes Secret as a pod sees it: a folder with a file for each key.
#[derive(Clone, Debug, PartialEq)]
pub struct Secret {
    folder: PathBuf,
}

impl Secret {
    /// The Secret whose keys are the files of `folder`.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The value of `key` without the line break that editors add, if the Secret has that key.
    pub fn get(&self, key: &str) -> io::Result<Option<String>> {
        let path = self.folder.join(key);
        match std::fs::read_to_string(&path) {
            Ok(value) => Ok(Some(value.trim_end_matches(['\r', '\n']).to_owned())),
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.folder.is_dir() => {
                Ok(None)
            }
            Err(error) => Err(io::Error::new(
                error.kind(),
                format!("cannot read the Secret at {}: {error}", self.folder.display()),
            )),
        }
    }
}
