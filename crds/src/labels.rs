//! The labels and annotations that Millrace sets and reads.

/// Names the job, on everything that is made for one.
pub const JOB: &str = "millrace.dev/job";

/// Names the region, on worker pods and their Deployments.
pub const REGION: &str = "millrace.dev/region";

/// Is `coordinator`, `worker` or `trial`, on pods and their Deployments.
pub const COMPONENT: &str = "millrace.dev/component";

/// As an annotation of a job, asks for a savepoint of this name.
pub const SAVEPOINT: &str = "millrace.dev/savepoint";

/// The node label, as key and value, that a placement tag stands for.
pub fn of_tag(tag: &str) -> (String, &str) {
    match tag.split_once('=') {
        Some((key, value)) => (key.to_owned(), value),
        None => (format!("tag.millrace.dev/{tag}"), "true"),
    }
}
