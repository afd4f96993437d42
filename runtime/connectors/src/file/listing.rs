//! Which files a source's `path` stands for.

use std::fs;
use std::path::{self, Component, Path, PathBuf};

use anyhow::anyhow;
use glob::Pattern;
use millrace_dataflow::{Fault, Result};

use super::cannot;

/// The sorted names, relative to `base`, of the files that `pattern` matches. There is at least one.
pub(super) fn list(base: &Path, pattern: &str) -> Result<Vec<String>> {
    let base: PathBuf = path::absolute(base.join("."))?.components().collect();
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
    if names.is_empty() {
        return Err(Fault::fatal(anyhow!(
            "no file matches {}; correct `path`, which starts at the job file's directory",
            whole.display()
        )));
    }
    names.sort();
    names.dedup();
    Ok(names)
}

fn expand(base: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let whole = Path::new(&Pattern::escape(text(base)?)).join(pattern);
    let matches = glob::glob(text(&whole)?).map_err(Fault::fatal)?;
    matches.map(|path| path.map_err(Fault::fatal)).collect()
}

/// Whether a part of `path` starts with a dot, other than those that `pattern` spells out.
fn is_hidden(path: &Path, pattern: &Path) -> bool {
    path.components().any(|part| {
        matches!(part, Component::Normal(name) if name.as_encoded_bytes().starts_with(b"."))
            && !pattern.components().any(|spelled| spelled == part)
    })
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| Fault::fatal(anyhow!("the name {path:?} is not UTF-8; rename it")))
}
