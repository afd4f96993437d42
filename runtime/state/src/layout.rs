//! The names of objects.

use millrace_dataflow::Identity;
use object_store::path::Path;

pub const TERMS: &str = "terms";
pub const MANIFESTS: &str = "manifests";
pub const DATA: &str = "data";
pub const JOURNAL: &str = "journal";
pub const DEAD_LETTERS: &str = "dead-letters";
pub const SAVEPOINTS: &str = "savepoints";
pub const FOLDERS: [&str; 6] = [TERMS, MANIFESTS, DATA, JOURNAL, DEAD_LETTERS, SAVEPOINTS];

pub fn term(term: u32) -> Path {
    Path::from_iter([TERMS, &format!("{term:06}")])
}

pub fn resignation(term: u32) -> Path {
    Path::from_iter([TERMS, &format!("{term:06}-resigned")])
}

/// Exists once there has been a manifest, to tell a lost one from a new job.
pub fn started() -> Path {
    Path::from_iter([TERMS, "started"])
}

pub fn manifest(term: u32, sequence: u64) -> Path {
    Path::from_iter([MANIFESTS, &format!("{term:06}-{sequence:012}.json")])
}

pub fn data(file: &str) -> Path {
    Path::from_iter([DATA, file])
}

/// The folder of all of a job's journals.
pub fn journals(job: &Identity) -> Path {
    Path::from_iter([JOURNAL, &job.incarnation])
}

pub fn savepoint(name: &str) -> Path {
    Path::from_iter([SAVEPOINTS, name])
}

pub fn savepoint_manifest(name: &str) -> Path {
    savepoint(name).join("manifest.json")
}

/// Where a savepoint keeps its copy of `object`.
pub fn in_savepoint(name: &str, object: &Path) -> Path {
    savepoint(name).parts().chain(object.parts()).collect()
}

/// The term with which an object's name starts. A stranger's file has none, and counts as 0.
pub fn term_of(object: &Path) -> u32 {
    let digits = object.filename().and_then(|name| name.split('-').next());
    digits.filter(|digits| digits.len() == 6).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

/// The position of the first entry in a group of a journal.
pub fn first_position(group: &Path) -> Option<u64> {
    group.filename()?.parse().ok()
}
