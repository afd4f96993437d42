//! Which stored state a new plan may continue.

use std::collections::BTreeMap;

use millrace_dataflow::{Feed, Plan, Work};
use millrace_state::{Manifest, Snapshot, StepState};

use super::intakes::intakes_of;
use crate::upstream;

/// Says why `plan` must not follow `manifest`, if it would discard or misread any state unasked.
///
/// A step that happens to be empty is no exception, so that the answer does not depend on the moment.
pub fn check(plan: &Plan, manifest: &Manifest) -> Result<(), String> {
    let (planned, stored) = (blank_steps(plan), &manifest.snapshot.steps);
    let is_known = |name: &&String| planned.contains_key(*name) || stored.contains_key(*name);
    if let Some(name) = due_resets(plan, manifest).find(|name| !is_known(name)) {
        return Err(format!("`checkpoint.reset` names `{name}`, which is not a step of the job"));
    }
    for (name, saved) in kept_steps(plan, manifest) {
        let Some(held) = &saved.signature else { continue };
        let reason = match planned.get(name) {
            Some(step) if step.signature == saved.signature => continue,
            Some(_) => "has changed so that it cannot continue from what it holds",
            None => "is gone or renamed, which would discard what it holds",
        };
        return Err(format!(
            "the step `{name}` {reason} ({held}); undo the change, or {}",
            how_to_reset(name)
        ));
    }
    check_lookups(plan, manifest)
}

/// A lookup that starts empty would stay so, if what fills it has been read already.
fn check_lookups(plan: &Plan, manifest: &Manifest) -> Result<(), String> {
    let goes_on = |step: &String| {
        kept_steps(plan, manifest).any(|(name, it)| name == step && it.signature.is_some())
    };
    for lookup in plan.nodes.iter().filter(|node| !goes_on(&node.step)) {
        let tables = lookup.inputs.iter().filter(|input| input.feed != Feed::Stream);
        let mut sources =
            tables.flat_map(|it| upstream::sources(plan, it)).map(|id| &plan.nodes[id].step);
        if let Some(source) = sources.find(|step| goes_on(step) && !is_journaled(plan, step)) {
            return Err(format!(
                "the step `{}` starts empty, and would miss all that `{source}` has read; reset \
                 `{source}` too, with `checkpoint.reset`, or give the step a source of its own",
                lookup.step
            ));
        }
    }
    Ok(())
}

/// Says why `plan` cannot start yet, if nothing in it would write output that `manifest` has staged.
pub fn check_staged(plan: &Plan, manifest: &Manifest) -> Result<(), String> {
    let is_sink = |name: &String| {
        plan.nodes.iter().any(|node| node.step == *name && matches!(node.work, Work::Sink(_)))
    };
    match kept_steps(plan, manifest)
        .find(|(name, saved)| !saved.staged.is_empty() && !is_sink(name))
    {
        Some((name, _)) => Err(format!(
            "the sink `{name}` has output that is not yet written; keep it until it is, or {}",
            how_to_reset(name)
        )),
        None => Ok(()),
    }
}

/// The state with which `plan` starts from `manifest`.
pub fn carry_over(plan: &Plan, manifest: &Manifest) -> Snapshot {
    let mut steps = blank_steps(plan);
    for (name, saved) in kept_steps(plan, manifest) {
        if let Some(step) = steps.get_mut(name) {
            let (signature, writers) = (step.signature.take(), step.writers);
            *step = StepState { signature, writers, ..saved.clone() };
        }
    }
    for (name, step) in &mut steps {
        let Some(saved) = manifest.snapshot.steps.get(name) else { continue };
        // Whatever becomes of a sink's output, its earlier writers are fenced.
        step.writers = step.writers.max(saved.writers);
        // What has been read of a journal is gone, so not even a reset goes back in it.
        if step.signature == saved.signature && is_journaled(plan, name) {
            step.partitions.clone_from(&saved.partitions);
        }
    }
    Snapshot { steps, dead_letters: Vec::new() }
}

/// The steps that `plan` resets, and that have not been reset under that label.
pub fn due_resets<'a>(plan: &'a Plan, manifest: &Manifest) -> impl Iterator<Item = &'a String> {
    let resets = plan.checkpoints.resets.iter();
    resets.filter(|(name, label)| manifest.resets.get(*name) != Some(label)).map(|(name, _)| name)
}

/// The steps of `plan` before they have seen a row.
pub fn blank_steps(plan: &Plan) -> BTreeMap<String, StepState> {
    let mut steps = BTreeMap::<_, StepState>::new();
    for node in &plan.nodes {
        let step = steps.entry(node.step.clone()).or_default();
        step.signature = step.signature.take().or_else(|| node.signature.clone());
        if matches!(&node.work, Work::Sink(sink) if sink.is_staged()) {
            step.writers = node.width;
        }
    }
    steps
}

fn kept_steps<'a>(
    plan: &Plan,
    manifest: &'a Manifest,
) -> impl Iterator<Item = (&'a String, &'a StepState)> {
    let steps = manifest.snapshot.steps.iter();
    steps.filter(move |(name, _)| due_resets(plan, manifest).all(|reset| reset != *name))
}

fn is_journaled(plan: &Plan, step: &str) -> bool {
    intakes_of(plan).any(|(journaled, _)| journaled == step)
}

fn how_to_reset(step: &str) -> String {
    format!("discard that on purpose with `checkpoint.reset: {{{step}: LABEL}}`, under a new label")
}
