//! What users call savepoints and buckets. The planner checks these names, and the store uses them.

use std::str::FromStr;

use url::Url;

/// The longest name that Kubernetes allows a label.
const LONGEST_NAME: usize = 63;

/// `NAME` for a savepoint of the job's own, or `JOB/NAME` for one of another job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SavepointReference {
    /// The job that took it, if that is another.
    pub job: Option<String>,
    /// Its name.
    pub name: String,
}

impl SavepointReference {
    /// Fails unless `name` is safe as one part of a path, on any storage.
    pub fn check_name(name: &str) -> Result<(), String> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_valid = name.len() <= LONGEST_NAME
            && name.starts_with(is_plain)
            && name.chars().all(|c| is_plain(c) || "-_.".contains(c));
        is_valid.then_some(()).ok_or_else(|| {
            format!(
                "{name:?} is not a valid name: use up to {LONGEST_NAME} lower-case letters, \
                 digits, `-`, `_` and `.`, and start with a letter or digit"
            )
        })
    }
}

impl FromStr for SavepointReference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (job, name) = text.split_once('/').map_or((None, text), |(j, name)| (Some(j), name));
        job.into_iter().chain([name]).try_for_each(Self::check_name)?;
        Ok(Self { job: job.map(str::to_owned), name: name.to_owned() })
    }
}

/// Parses `s3://BUCKET/PREFIX`. An error never repeats `text`, which may hold a password.
pub fn bucket_url(text: &str) -> Result<Url, &'static str> {
    const FORM: &str = "write it as s3://BUCKET or s3://BUCKET/PREFIX";
    let path = text.strip_prefix("s3://").ok_or(FORM)?;
    if path.contains(['@', ':', '?']) {
        return Err("it takes no credentials, port or options; those go in the AWS_* variables");
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.=".contains(c);
    let is_valid = |part: &str| !matches!(part, "" | "." | "..") && part.chars().all(is_plain);
    let path = path.strip_suffix('/').unwrap_or(path);
    if !path.split('/').all(is_valid) {
        return Err("its bucket and folders must be named with letters, digits and `-_.=`");
    }
    Url::parse(&format!("s3://{path}")).map_err(|_| FORM)
}
