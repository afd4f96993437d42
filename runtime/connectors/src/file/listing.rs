//! Which files a source's `path` stands for.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};

use anyhow::anyhow;
use glob::{GlobError, Pattern};
use millrace_dataflow::{Fault, Result};

use super::cannot;
use super::ledger::Stamp;

/// The extensions under which programs write a file before they give it its name.
const TEMPORARY: [&str; 5] = ["tmp", "part", "partial", "filepart", "crdownload"];

/// What Hadoop, Spark and Dask leave beside the files that they write.
const SUMMARIES: [&str; 3] = ["_SUCCESS", "_metadata", "_common_metadata"];

/// The sorted names, relative to `base`, of the files that `pattern` matches. There is at least one.
pub(super) fn list(base: &Path, pattern: &str) -> Result<Vec<String>> {
    let names = matches(base, pattern)?;
    if names.is_empty() {
        return Err(Fault::fatal(anyhow!(
            "no file matches {}; correct `path`, which starts at the job file's directory",
            absolute(base)?.join(pattern).display()
        )));
    }
    Ok(names)
}

/// The files that a watch on `pattern` sees, or `None` if the place that it names is missing.
pub(super) fn stamps(base: &Path, pattern: &str) -> Result<Option<BTreeMap<String, Stamp>>> {
    let is_temporary = |name: &str| {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        TEMPORARY.contains(&extension) && !pattern.ends_with(&format!(".{extension}"))
    };
    let mut stamps = BTreeMap::new();
    for name in matches(base, pattern)?.into_iter().filter(|name| !is_temporary(name)) {
        let path = base.join(&name);
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => drop(stamps.insert(name, stamp(&metadata))),
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(cannot("read", &path)(cause));
            }
            _ => {}
        }
    }
    let is_literal =
        |part: &Component| part.as_os_str().to_str().is_some_and(|p| Pattern::escape(p) == p);
    let place = PathBuf::from_iter(Path::new(pattern).components().take_while(is_literal));
    Ok((!stamps.is_empty() || absolute(base)?.join(place).exists()).then_some(stamps))
}

pub(super) fn stamp(metadata: &Metadata) -> Stamp {
    let modified = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
    Stamp { length: metadata.len(), modified }
}

fn absolute(base: &Path) -> Result<PathBuf> {
    Ok(path::absolute(base.join("."))?.components().collect())
}

fn matches(base: &Path, pattern: &str) -> Result<Vec<String>> {
    let base = absolute(base)?;
    let whole = base.join(pattern);
    // What exists is taken at its word, even if its name would be a glob.
    let paths = if whole.is_dir() {
        let entries = fs::read_dir(&whole).map_err(cannot("list", &whole))?;
        entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?
    } else if whole.exists() {
        vec![whole.clone()]
    } else {
        expand(&base, pattern)?
    };

    let mut names = Vec::new();
    for path in paths.iter().filter(|path| !path.is_dir() && !is_hidden(path, &whole)) {
        let name: PathBuf = path.strip_prefix(&base).unwrap_or(path).components().collect();
        names.push(text(&name)?.to_owned());
    }
    names.sort();
    names.dedup();
    Ok(names)
}

fn expand(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let whole = Path::new(&Pattern::escape(text(base)?)).join(pattern);
    let matches = glob::glob(text(&whole)?).map_err(Fault::fatal)?;
    // A directory that is removed meanwhile has no files.
    let is_gone = |error: &GlobError| error.error().kind() == ErrorKind::NotFound;
    let matches = matches.filter(|path| !path.as_ref().is_err_and(is_gone));
    matches.map(|path| path.map_err(Fault::fatal)).collect()
}

/// Whether a part of `path` starts with a dot or is a summary, other than those that `pattern` spells out.
fn is_hidden(path: &Path, pattern: &Path) -> bool {
    path.components().any(|part| {
        matches!(part, Component::Normal(name)
            if name.as_encoded_bytes().starts_with(b".") || SUMMARIES.iter().any(|it| name == *it))
            && !pattern.components().any(|spelled| spelled == part)
    })
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Fault::fatal(anyhow!("the name {path:?} is not UTF-8; rename it")))
}
