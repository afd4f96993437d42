//! The names of a job's children.
//!
//! Each is the job's name and a suffix. Only those of regions end in a hash, which tells the job
//! `a-b` with the region `c` from the job `a` with the region `b-c`, and a region called
//! `coordinator` from the coordinator.

/// The longest DNS label, which a Service's name must be.
const MAX_LABEL: usize = 63;
const COORDINATOR_SUFFIX: &str = "-coordinator";
const MAX_JOB: usize = MAX_LABEL - COORDINATOR_SUFFIX.len();

/// A job name from which valid names follow for all its children.
#[derive(Clone, Debug)]
pub struct Names(String);

impl Names {
    pub fn new(job: &str) -> Result<Self, String> {
        let starts_with_letter = job.starts_with(|first: char| first.is_ascii_lowercase());
        let is_label = job.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-'));
        if starts_with_letter && is_label && job.len() <= MAX_JOB {
            return Ok(Self(job.to_owned()));
        }
        Err(format!(
            "metadata.name: a Service is named after the job, so its name must start with a \
             letter, hold no dot and have at most {MAX_JOB} characters; create it under another"
        ))
    }

    pub fn job(&self) -> &str {
        &self.0
    }

    /// The coordinator's Deployment and Service.
    pub fn coordinator(&self) -> String {
        format!("{}{COORDINATOR_SUFFIX}", self.0)
    }

    /// The Deployment that tries out a coordinator's new pod.
    pub fn trial(&self) -> String {
        format!("{}-trial", self.0)
    }

    pub fn token(&self) -> String {
        format!("{}-token", self.0)
    }

    pub fn claim(&self) -> String {
        format!("{}-checkpoints", self.0)
    }

    /// The Deployment of a region, whose name is a DNS label.
    pub fn workers(&self, region: &str) -> String {
        let hash = format!("{:08x}", crc32fast::hash(format!("{}/{region}", self.0).as_bytes()));
        let mut stem = format!("{}-{region}", self.0);
        stem.truncate(MAX_LABEL - hash.len() - 1);
        format!("{stem}-{hash}")
    }
}
