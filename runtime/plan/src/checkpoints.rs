//! The job's `checkpoint`.

use std::time::Duration;

use millrace_crds::{AnyValue, StreamJobSpec};
use millrace_dataflow::Checkpoints;

use crate::error::{At, Result};
use crate::parameters::Bindings;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) fn of(spec: &StreamJobSpec, bindings: &Bindings) -> Result<Checkpoints> {
    let (checkpoint, at) =
        (spec.checkpoint.clone().unwrap_or_default(), At::spec().key("checkpoint"));
    let interval = match &checkpoint.interval {
        Some(interval) => bindings.period(interval, &at.key("interval"))?,
        None => DEFAULT_INTERVAL,
    };
    let labelled = |(step, AnyValue(label))| (step, label.to_string());
    let resets = checkpoint.reset.into_iter().map(labelled).collect();
    Ok(Checkpoints { interval, restore_from: checkpoint.restore_from, resets })
}
