//! The job's `checkpoint`.

use std::time::Duration;

use millrace_crds::{AnyValue, Checkpoint, StreamJobSpec};
use millrace_dataflow::{Checkpoints, SavepointReference, bucket_url};

use crate::error::{At, Result};
use crate::parameters::{Bindings, scalar_text};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) fn of(spec: &StreamJobSpec, bindings: &Bindings) -> Result<Checkpoints> {
    let (checkpoint, at) =
        (spec.checkpoint.clone().unwrap_or_default(), At::spec().key("checkpoint"));
    check_storage(&checkpoint, &at)?;
    let interval = match &checkpoint.interval {
        Some(interval) => bindings.period(interval, &at.key("interval"))?,
        None => DEFAULT_INTERVAL,
    };
    if let Some(reference) = &checkpoint.restore_from {
        at.key("restoreFrom").check(reference.parse::<SavepointReference>())?;
    }
    let labelled = |(step, AnyValue(label)): (String, _)| {
        scalar_text(&label, &at.key("reset").key(&step)).map(|label| (step, label))
    };
    let resets = checkpoint.reset.into_iter().map(labelled).collect::<Result<_>>()?;
    Ok(Checkpoints { interval, restore_from: checkpoint.restore_from, resets })
}

/// The storage is no part of the plan: it is open before a job is planned.
fn check_storage(checkpoint: &Checkpoint, at: &At) -> Result<()> {
    match (&checkpoint.url, &checkpoint.volume, &checkpoint.secret_ref) {
        (Some(_), Some(_), _) => Err(at.key("url").error("give `volume` or `url`, not both")),
        (Some(url), None, _) => at.key("url").check(bucket_url(url).map(drop)),
        (None, _, Some(_)) => Err(at.key("secretRef").error("it applies only with `url`")),
        (None, _, None) => Ok(()),
    }
}
