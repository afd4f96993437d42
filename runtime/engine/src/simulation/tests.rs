use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::catch_unwind;

use super::*;

const CI_SEEDS: Range<u64> = 0..2000;

fn variable(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn scenario(seed: u64) -> Scenario {
    Scenario { seed, ..Scenario::default() }
}

fn traced(seed: u64) -> Outcome {
    Scenario { is_traced: true, ..scenario(seed) }.run()
}

#[test]
fn every_seed_gives_each_result_exactly_once() {
    if let Some(seed) = variable("MILLRACE_SEED") {
        let Outcome { verdict, trace, .. } = traced(seed);
        println!("{}", trace.join("\n"));
        return verdict.unwrap();
    }
    let failure = |seed| {
        let cause = match catch_unwind(|| scenario(seed).run().verdict) {
            Ok(verdict) => format!("{:?}", verdict.err()?),
            Err(_) => "a panic".to_owned(),
        };
        Some(format!("MILLRACE_SEED={seed} replays {cause}"))
    };
    let seeds = variable("MILLRACE_SEEDS").map_or(CI_SEEDS, |count| 0..count);
    let failures = Vec::from_iter(seeds.filter_map(failure).take(20));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_seed_gives_the_same_trace_twice() {
    for seed in 0..40 {
        let (first, second) = (traced(seed).trace, traced(seed).trace);
        let difference = first.iter().zip(&second).find(|(one, other)| one != other);
        assert_eq!((difference, first.len()), (None, second.len()), "seed {seed}");
    }
    assert_ne!(traced(0).trace, traced(1).trace);
}

#[test]
fn the_seeds_reach_the_rare_paths() {
    let mut unseen = BTreeSet::from([
        Sight::Adoption,
        Sight::Dismissal,
        Sight::FencedCoordinator,
        Sight::FencedZombieWriter,
        Sight::CrashBetweenCommitAndManifest,
        Sight::RemadeOutput,
        Sight::LateManifest,
        Sight::Setback,
        Sight::Suspension,
        Sight::Restore,
    ]);
    let is_all_seen = CI_SEEDS.into_iter().any(|seed| {
        unseen = &unseen - &scenario(seed).run().sights;
        unseen.is_empty()
    });
    assert!(is_all_seen, "no seed reaches {unseen:?}");
}

/// Only output that is really lost or repeated counts, and not that an inner check objects.
fn assert_spoils_output(sabotage: Sabotage) {
    let spoils = |&seed: &u64| {
        let outcome = Scenario { sabotage: Some(sabotage), ..scenario(seed) }.run();
        matches!(outcome.verdict, Err(Violation::Output(_)))
    };
    let seed = CI_SEEDS.into_iter().find(spoils).expect("the oracle should object");
    println!("{sabotage:?} is caught at seed {seed}");
}

#[test]
fn a_store_that_does_not_fence_is_caught() {
    assert_spoils_output(Sabotage::StoreDoesNotFence);
}

#[test]
fn a_store_that_loses_acknowledged_writes_is_caught() {
    assert_spoils_output(Sabotage::StoreLosesWrites);
}

#[test]
fn a_log_that_does_not_fence_is_caught() {
    assert_spoils_output(Sabotage::LogDoesNotFence);
}

#[test]
fn a_log_that_forgets_markers_is_caught() {
    assert_spoils_output(Sabotage::LogForgetsMarkers);
}
