//! The ConfigMaps and Secrets of a job that is run from a file.
//!
//! Each is another document of that file, as for `kubectl apply`, or else a folder beside it, as
//! for `kubectl create --from-file`.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use millrace_crds::{KeyRef, StreamJobSpec};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::document::{decode, read_text};
use crate::error::{At, Result};
use crate::mounts::{Mount, MountKind};
use crate::objects::{check_key, check_name};
use crate::submission::{ConfigMaps, Submission, config_map_keys};
use crate::{SECRETS_FOLDER, Surroundings};

const CONFIG_MAPS_FOLDER: &str = "configmaps";

/// The ConfigMaps and Secrets among a file's documents.
#[derive(Default)]
pub(crate) struct Supplied {
    config_maps: ConfigMaps,
    secrets: BTreeMap<String, BTreeMap<String, Vec<u8>>>,
}

impl Supplied {
    /// Takes in a document, if it is of one of those kinds.
    pub fn add(&mut self, document: &Value) -> Result<()> {
        let root = At::default();
        let name_at = root.key("metadata").key("name");
        let name = document["metadata"]["name"].as_str().unwrap_or_default();
        let is_new = match document["kind"].as_str() {
            Some("ConfigMap") => {
                let texts = decode::<ConfigMap>(document, &root)?.data.unwrap_or_default();
                self.config_maps.insert(name.to_owned(), texts).is_none()
            }
            Some("Secret") => self.secrets.insert(name.to_owned(), values_of(document)?).is_none(),
            _ => return Ok(()),
        };
        check_name(name, &name_at)?;
        if is_new { Ok(()) } else { Err(name_at.error("the file has this object twice")) }
    }

    /// The job with the texts that it reads from ConfigMaps.
    pub fn submission(&self, spec: &StreamJobSpec, base: &Path) -> Result<Submission> {
        Submission::config_maps_of(spec)?;
        let mut config_maps = self.config_maps.clone();
        for (KeyRef { name, key }, at) in config_map_keys(spec)? {
            if self.config_maps.contains_key(name) {
                continue;
            }
            let path = base.join(CONFIG_MAPS_FOLDER).join(name).join(key);
            let text = read_text(&path).map_err(|error| match error.kind() {
                ErrorKind::NotFound => at.error(format!(
                    "add the ConfigMap `{name}` to this file, or write `{key}` as {}",
                    path.display()
                )),
                _ => at.error(format!("cannot read {}: {error}", path.display())),
            })?;
            config_maps.entry(name.clone()).or_default().insert(key.clone(), text);
        }
        Submission::new(spec.clone(), &config_maps)
    }

    /// Finds what a pod would mount. The Secrets of the file become temporary folders.
    pub fn surroundings(
        &self,
        mounts: &[Mount],
        base: &Path,
    ) -> Result<(Surroundings, Vec<TempDir>)> {
        let (mut surroundings, mut scratch) = (Surroundings::at(base), Vec::new());
        for Mount { path, kind, name, at } in mounts {
            let is_referenced = Path::new(path).starts_with(SECRETS_FOLDER);
            let path = base.join(path);
            if let Some(values) = self.secrets.get(name).filter(|_| is_referenced) {
                let folder = at.check(private_folder(values))?;
                surroundings.secrets_elsewhere.insert(name.clone(), folder.path().to_owned());
                scratch.push(folder);
            } else if !path.is_dir() && *kind != (MountKind::Claim { writable: true }) {
                let other_way = if is_referenced { ", or add the Secret to this file" } else { "" };
                let path = path.display();
                return Err(at.error(format!("put the files of `{name}` in {path}/{other_way}")));
            }
        }
        Ok((surroundings, scratch))
    }
}

fn private_folder(files: &BTreeMap<String, Vec<u8>>) -> io::Result<TempDir> {
    let owner_only = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("millrace-").permissions(owner_only).tempdir()?;
    files.iter().try_for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes))?;
    Ok(folder)
}

fn values_of(document: &Value) -> Result<BTreeMap<String, Vec<u8>>> {
    let at = At::default().key("kind");
    // The decoder's own message would quote the value.
    let secret = Secret::deserialize(document).map_err(|_| {
        at.error(
            "a Secret has `apiVersion: v1`, base64 under `data` and quoted text under `stringData`",
        )
    })?;
    let data = secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0));
    let texts = secret.string_data.into_iter().flatten().map(|(key, text)| (key, text.into()));
    data.chain(texts).map(|(key, value)| check_key(&key, &at).map(|()| (key, value))).collect()
}
