//! From a job's spec to its dataflow: one pure function, which `check`, `run`, the controller, the
//! coordinator and the workers all share.
//!
//! 1. Each step, taken after its inputs, is typed and adds its nodes to a draft of the graph.
//! 2. Going backward, each node learns which of its columns anything reads.
//! 3. Going forward, each node is built for just those columns.

mod document;
mod draft;
mod error;
mod order;
mod parameters;
mod regions;
mod span;
mod steps;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use millrace_crds::StreamJobSpec;
use millrace_dataflow::{Plan, Planner};

pub use document::{FileError, JobFile};
pub use error::JobError;

use crate::error::At;
use crate::parameters::Bindings;
use crate::regions::Regions;
use crate::steps::Builder;

const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);

/// Enough for the deepest SQL that is allowed, whatever stack the caller has. Only what is used
/// of it takes memory.
const STACK_BYTES: usize = 256 << 20;

/// Checks and plans a job whose relative paths start at `base`. It does no I/O.
pub fn plan(spec: &StreamJobSpec, base: &Path) -> Result<Plan, JobError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let planning = At::spec().check(thread.spawn_scoped(scope, || plan_here(spec, base)))?;
        planning
            .join()
            .unwrap_or_else(|_| Err(At::spec().error("planning it hit a bug in millrace")))
    })
}

fn plan_here(spec: &StreamJobSpec, base: &Path) -> Result<Plan, JobError> {
    let at = At::spec();
    let bindings = Bindings::new(&spec.parameters, &at.key("parameters"))?;
    let regions = Regions::new(spec, &bindings, &at)?;
    let checkpoint_interval = match spec.checkpoint.as_ref().and_then(|c| c.interval.as_ref()) {
        Some(interval) => bindings.period(interval, &at.key("checkpoint").key("interval"))?,
        None => DEFAULT_CHECKPOINT_INTERVAL,
    };

    let steps = at.key("steps");
    let mut builder = Builder::new(&regions, base, spec.on_error.unwrap_or_default());
    for (index, inputs) in order::inputs_first(&spec.steps, &steps)? {
        let step = &spec.steps[index];
        builder.add(&step.name, step, &bindings, &inputs, &steps.index(index))?;
    }
    if spec.steps.iter().all(|step| step.sink.is_none()) {
        return Err(steps.error("the job writes nothing; add a step such as `sink: {print: {}}`"));
    }
    let nodes = builder.finish()?;
    Ok(Plan { regions: regions.holding(&nodes), nodes, checkpoint_interval })
}

/// [`plan`] as the engine calls it.
pub fn planner(base: PathBuf) -> Planner {
    Arc::new(move |spec| {
        let spec = serde_json::from_str(spec).map_err(|error| {
            format!("this version of millrace cannot read the job's spec: {error}")
        })?;
        plan(&spec, &base).map_err(|error| error.to_string())
    })
}
