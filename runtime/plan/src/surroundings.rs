//! Where a running job finds its files and Secrets. The I/O that comes before planning is here.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use millrace_crds::KeyRef;
use millrace_dataflow::{Plan, Planner};
use millrace_formats::Secret;

use crate::error::Result;
use crate::secrets::SecretValues;
use crate::submission::{Kept, Submission};

/// The folder, below where relative paths start, that has a folder for each Secret.
pub const SECRETS_FOLDER: &str = "secrets";

/// Is told each value that is read from a Secret, so that it can keep it out of logs.
pub type Conceal = fn(&str);

/// The folders of a job.
#[derive(Clone)]
pub struct Surroundings {
    pub(crate) base: PathBuf,
    /// The Secrets that are not in [`SECRETS_FOLDER`], by name.
    pub(crate) secrets_elsewhere: BTreeMap<String, PathBuf>,
}

impl Surroundings {
    /// Those of a job whose relative paths start at `base`.
    pub fn at(base: impl Into<PathBuf>) -> Self {
        Self { base: base.into(), secrets_elsewhere: BTreeMap::new() }
    }

    /// The planner as the engine calls it, on a [`Submission`] as JSON.
    pub fn planner(self, conceal: Conceal) -> Planner {
        Arc::new(move |job| {
            let job = serde_json::from_str(job).map_err(|error| {
                format!("this version of millrace cannot read the job's spec: {error}")
            })?;
            self.plan_to_run(&job, conceal).map_err(|error| error.to_string())
        })
    }

    /// Reads the parameters that are kept in Secrets, and plans the job with them.
    pub(crate) fn plan_to_run(&self, job: &Submission, conceal: Conceal) -> Result<Plan> {
        let mut values = SecretValues::new();
        for (parameter, kept, at) in Kept::all(&job.spec)? {
            let Kept::InSecret(KeyRef { name, key }) = kept else { continue };
            let value = at.check(Secret::in_folder(self.secret_folder(name)).get(key))?;
            let lacking = || at.key("key").error(format!("the Secret `{name}` has no `{key}`"));
            let value = value.ok_or_else(lacking)?;
            conceal(&value);
            values.insert(parameter.to_owned(), value);
        }
        crate::plan_with(job, self, values)
    }

    pub(crate) fn secret_folder(&self, name: &str) -> PathBuf {
        let elsewhere = self.secrets_elsewhere.get(name).cloned();
        elsewhere.unwrap_or_else(|| self.base.join(SECRETS_FOLDER).join(name))
    }
}
