//! Which stored state a new plan may continue.

use std::collections::BTreeMap;

use millrace_dataflow::{Plan, Work};
use millrace_state::{Snapshot, StepState};

/// Says why `plan` must not start from `snapshot`, if it would misread or strand any of it.
///
/// While the job runs, a step that is empty now may hold state by the time of the switch.
pub fn check(plan: &Plan, snapshot: &Snapshot, is_running: bool) -> Result<(), String> {
    let planned = blank_steps(plan);
    for (name, saved) in &snapshot.steps {
        let step = planned.get(name);
        if !is_running && !saved.staged.is_empty() && step.is_none_or(|step| step.writers == 0) {
            return Err(format!(
                "the sink `{name}` has output that is not yet written; keep it until the job has \
                 run again"
            ));
        }
        let has_state = is_running || !saved.segments.is_empty() || !saved.partitions.is_empty();
        if let (Some(step), Some(held)) = (step, &saved.signature)
            && has_state
            && step.signature != saved.signature
        {
            return Err(format!(
                "the step `{name}` has changed so that it cannot continue from what it holds \
                 ({held}); undo the change, or rename the step to start it afresh"
            ));
        }
    }
    Ok(())
}

/// The state with which `plan` starts from `snapshot`. That of steps which are gone is dropped.
pub fn carry_over(plan: &Plan, snapshot: &Snapshot) -> Snapshot {
    let mut steps = blank_steps(plan);
    for (name, step) in &mut steps {
        if let Some(saved) = snapshot.steps.get(name) {
            let (signature, writers) = (step.signature.take(), step.writers.max(saved.writers));
            *step = StepState { signature, writers, ..saved.clone() };
        }
    }
    Snapshot { steps, dead_letters: snapshot.dead_letters.clone() }
}

/// Says which steps lose keyed state, as `after` has been carried over from `before`.
pub fn losses(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let holding = before.steps.iter().filter(|(_, step)| !step.segments.is_empty());
    let gone = holding.map(|(name, _)| name).filter(|name| !after.steps.contains_key(*name));
    gone.map(|name| format!("the step `{name}` is gone, and with it all that it held")).collect()
}

fn blank_steps(plan: &Plan) -> BTreeMap<String, StepState> {
    let mut steps = BTreeMap::<_, StepState>::new();
    for node in &plan.nodes {
        let step = steps.entry(node.step.clone()).or_default();
        step.signature = step.signature.take().or_else(|| node.signature.clone());
        if let Work::Sink(_) = node.work {
            step.writers = node.width;
        }
    }
    steps
}
