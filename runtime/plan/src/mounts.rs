//! The folders that a job's pods must have.

use std::path::Path;

use millrace_crds::Folder;
use serde::{Deserialize, Serialize};

use crate::SECRETS_FOLDER;
use crate::error::{At, Result};
use crate::objects::{check_key, check_name};

const ROOTS: [&str; 2] = ["etc", "opt"];

/// A folder, and what fills it.
#[derive(Clone, Debug)]
pub struct Mount {
    /// Relative to where the job's relative paths start.
    pub path: String,
    /// What kind of object fills it.
    pub kind: MountKind,
    /// That object's name.
    pub name: String,
    /// The field that asks for it.
    pub(crate) at: At,
}

/// The kinds of object that can fill a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MountKind {
    /// A file for each key.
    ConfigMap,
    /// A file for each key.
    Secret,
    /// A PersistentVolumeClaim.
    Claim {
        /// Whether the job may write to it.
        writable: bool,
    },
}

impl Mount {
    pub(crate) fn of_secret((name, at): (&String, &At)) -> Self {
        let path = format!("{SECRETS_FOLDER}/{name}");
        Self { path, kind: MountKind::Secret, name: name.clone(), at: at.clone() }
    }

    /// Checks `spec.files`.
    pub(crate) fn of_files(files: &[Folder]) -> Result<Vec<Self>> {
        let mut mounts = Vec::<Self>::new();
        for (index, folder) in files.iter().enumerate() {
            let mount = Self::of_folder(folder, &At::spec().key("files").index(index))?;
            let path = Path::new(&mount.path);
            let overlaps =
                |it: &&Self| path.starts_with(&it.path) || Path::new(&it.path).starts_with(path);
            if let Some(Self { path, .. }) = mounts.iter().find(overlaps) {
                return Err(mount
                    .at
                    .error(format!("this overlaps `{path}`; put them side by side")));
            }
            mounts.push(mount);
        }
        Ok(mounts)
    }

    fn of_folder(folder: &Folder, at: &At) -> Result<Self> {
        let claim = MountKind::Claim { writable: folder.writable.unwrap_or(false) };
        let ((kind, name), name_at) = at.exactly_one([
            ("configMap", folder.config_map.clone().map(|name| (MountKind::ConfigMap, name))),
            ("secret", folder.secret.clone().map(|name| (MountKind::Secret, name))),
            ("claim", folder.claim.clone().map(|name| (claim, name))),
        ])?;
        check_name(&name, &name_at)?;
        if folder.writable.is_some() && folder.claim.is_none() {
            return Err(at.key("writable").error("only a `claim` can be written to"));
        }
        let (path, at) = (folder.path.trim_end_matches('/').to_owned(), at.key("path"));
        if !ROOTS.iter().any(|root| Path::new(&path).starts_with(root)) {
            return Err(at.error("this must start with `etc` or `opt`, as in `etc/stations`"));
        }
        path.split('/').try_for_each(|part| check_key(part, &at))?;
        Ok(Self { path, kind, name, at })
    }
}
