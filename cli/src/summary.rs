//! What `check` and `run` say at the end. It goes to standard error, as only rows are data.

use millrace_dataflow::Plan;
use millrace_engine::{Activity, Counts, JobReport};
use millrace_state::Location;

use crate::Exit;

pub fn of_plan(job: &str, plan: &Plan) {
    eprintln!("{job} is valid");
    for (name, region) in &plan.regions {
        eprintln!("  region {name}: width {}", region.width);
    }
    for (step, guarantee) in plan.guarantees() {
        eprintln!("  {step}: {guarantee}");
    }
}

pub fn of_run(plan: &Plan, report: &JobReport, state: &Location) -> Exit {
    if let Some(refusal) = &report.refusal {
        eprintln!("error: cannot resume from {state}: {refusal}");
        eprintln!("`--fresh` starts the whole job from nothing");
        return Exit::Invalid;
    }
    match report.activity {
        // The log has just given the cause.
        Activity::Failed(_) => return Exit::Failed,
        Activity::Completed => eprintln!("completed"),
        _ => eprintln!("interrupted; run it again to resume"),
    }
    let mut steps: Vec<_> = plan.nodes.iter().map(|node| &node.step).collect();
    steps.dedup();
    for step in steps {
        let Counts { rows, rejected, skipped } =
            report.counts.get(step).copied().unwrap_or_default();
        let others = [(rejected, "rejected"), (skipped, "skipped")].into_iter();
        let others =
            others.filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
        eprintln!("  {step}: {rows} rows{}", others.collect::<String>());
    }
    if report.dead_letters == 0 {
        return Exit::Done;
    }
    eprintln!(
        "{} dead letters; see them with `millrace rejected --state {state}`",
        report.dead_letters
    );
    Exit::DeadLetters
}
