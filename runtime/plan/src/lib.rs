//! From a job's spec to its dataflow: one pure function, which `check`, `run`, the controller, the
//! coordinator and the workers all share.
//!
//! 1. Each `use` is replaced by the steps of its composite.
//! 2. Each step, taken after its inputs, is typed and adds its nodes to a draft of the graph.
//! 3. Going backward, each node learns which of its columns anything reads.
//! 4. Going forward, each node is built for just those columns.
//!
//! [`JobFile`] and [`Surroundings`] read what that function needs beforehand.

mod beside;
mod binding;
mod checkpoints;
mod composites;
mod document;
mod draft;
mod error;
mod expand;
mod mounts;
mod objects;
mod order;
mod outputs;
mod parameters;
mod regions;
mod secrets;
mod span;
mod steps;
mod submission;
mod surroundings;
#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;

use millrace_dataflow::Plan;

pub use document::{FileError, JobFile, Runnable};
pub use error::JobError;
pub use mounts::{Mount, MountKind};
pub use submission::{ConfigMaps, Submission};
pub use surroundings::{Conceal, SECRETS_FOLDER, Surroundings};

use crate::composites::Composites;
use crate::error::{At, Result};
use crate::expand::{Expanded, expand};
use crate::parameters::Bindings;
use crate::regions::Regions;
use crate::secrets::{SecretValues, Secrets};
use crate::steps::Builder;

/// Enough for the deepest SQL that is allowed, whatever stack the caller has. Only what is used
/// of it takes memory.
const STACK_BYTES: usize = 256 << 20;

/// A job that is valid.
pub struct Checked {
    /// Its plan, with stand-ins for the values that are kept in Secrets.
    pub plan: Plan,
    /// The folders that it needs in order to run.
    pub mounts: Vec<Mount>,
}

/// Checks a job. It does no I/O, and needs no Secret.
pub fn check(job: &Submission, surroundings: &Surroundings) -> Result<Checked> {
    let mut mounts = Mount::of_files(&job.spec.files)?;
    let secrets = Arc::new(Secrets::new(surroundings, None));
    let plan = on_a_large_stack(|| {
        let bindings = Bindings::new(job, secrets.clone())?;
        plan(job, surroundings, bindings).map_err(|error| composites::with_origin(error, job))
    })?;
    mounts.extend(secrets.noted().iter().map(Mount::of_secret));
    Ok(Checked { plan, mounts })
}

/// The plan to run. Its errors and signatures tell nothing of `values`, not even of what SQL
/// has computed from them.
fn plan_with(job: &Submission, surroundings: &Surroundings, values: SecretValues) -> Result<Plan> {
    let public = check(job, surroundings)?.plan;
    if values.is_empty() {
        return Ok(public);
    }
    let mut private = on_a_large_stack(|| {
        let bindings = Bindings::new(job, Arc::new(Secrets::new(surroundings, Some(values))))?;
        plan(job, surroundings, bindings).map_err(|error| {
            error.at.error("a value from a Secret does not work here; the reason would show it")
        })
    })?;
    for node in private.nodes.iter_mut().filter(|node| node.signature.is_some()) {
        let mut of_step = public.nodes.iter().filter(|twin| twin.step == node.step);
        node.signature = Some(of_step.find_map(|twin| twin.signature.clone()).unwrap_or_default());
    }
    Ok(private)
}

fn on_a_large_stack(planning: impl FnOnce() -> Result<Plan> + Send) -> Result<Plan> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let planning = At::spec().check(thread.spawn_scoped(scope, planning))?;
        planning
            .join()
            .unwrap_or_else(|_| Err(At::spec().error("planning it hit a bug in millrace")))
    })
}

fn plan(job: &Submission, surroundings: &Surroundings, bindings: Bindings) -> Result<Plan> {
    let (spec, bindings, at) = (&job.spec, Rc::new(bindings), At::spec());
    let regions = Regions::new(spec, &bindings, &at)?;
    let checkpoints = checkpoints::of(spec, &bindings)?;

    let steps = expand(&spec.steps, &Composites::of(job)?, &regions, &bindings)?;
    let mut builder = Builder::new(&regions, &surroundings.base, spec);
    for Expanded { name, step, bindings, inputs, at } in &steps {
        builder.add(name, step, bindings, inputs, at)?;
    }
    if steps.iter().all(|expanded| expanded.step.sink.is_none()) {
        let remedy = "the job writes nothing; add a step such as `sink: {print: {}}`";
        return Err(at.key("steps").error(remedy));
    }
    let nodes = builder.finish()?;
    Ok(Plan { regions: regions.holding(&nodes), nodes, checkpoints })
}
