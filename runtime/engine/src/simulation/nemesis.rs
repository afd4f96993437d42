//! Chooses the faults, and the very step at which each strikes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::cluster::Cluster;
use super::job::Flaw;
use super::process::Process;
use super::world::Step;

pub const SAVEPOINT: &str = "kept";

/// A job that has completed or is suspended takes few steps.
const AMBUSH_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
enum Blow {
    Crash,
    CrashAll,
    Pause,
    CutOff,
    /// A worker drains, and a coordinator leaves its workers to be adopted.
    Terminate,
    RestartCoordinator,
    SecondCoordinator,
    Rescale,
    FlawedEdit,
    Suspend,
    /// Takes a savepoint or, if there is one, restores it.
    Savepoint,
}

const BLOWS: [Blow; 15] = {
    use Blow::*;
    [
        Crash,
        Crash,
        CrashAll,
        Pause,
        Pause,
        CutOff,
        CutOff,
        Terminate,
        RestartCoordinator,
        SecondCoordinator,
        Rescale,
        FlawedEdit,
        Suspend,
        Savepoint,
        Savepoint,
    ]
};

/// Deals its blows, and then has the user ask for a job that can complete.
pub async fn rage(cluster: &Arc<Cluster>) {
    let world = &cluster.world;
    // Fewer kinds in one run make it likelier that one kind strikes twice in a row.
    let blows = Vec::from_iter((0..world.roll(1..=5)).filter_map(|_| world.pick(&BLOWS)));
    for _ in 0..world.roll(1..=5) {
        let step = world.pick(&[Step::Read, Step::Write, Step::Kafka, Step::Message]).unwrap();
        let to_let_pass = world.roll(0..=world.pick(&[6, 20, 60]).unwrap());
        let caught = timeout(AMBUSH_PATIENCE, world.ambush(step, to_let_pass)).await;
        let victim = caught.ok().and_then(Result::ok).or_else(|| world.pick(&cluster.processes()));
        if let Some((blow, victim)) = world.pick(&blows).zip(victim) {
            world.trace(format_args!("NEMESIS: {blow:?}, at a step of {victim}"));
            strike(cluster, blow, victim);
        }
    }
    sleep(world.a_while() / 4).await;
    cluster.wish(|wishes| (wishes.spec.flaw, wishes.suspend) = (None, false));
}

fn strike(cluster: &Arc<Cluster>, blow: Blow, victim: Arc<Process>) {
    let world = &cluster.world;
    match blow {
        Blow::Crash => {
            victim.kill();
            // A node that dies says no goodbye.
            if world.one_in(2) {
                victim.break_connections();
            }
        }
        Blow::CrashAll => cluster.processes().iter().for_each(|process| process.kill()),
        Blow::Pause => {
            victim.pause();
            if !world.one_in(4) {
                victim.break_connections();
                victim.give_up();
            }
            world.after(world.a_while(), move || victim.resume());
        }
        Blow::CutOff => {
            victim.cut_off();
            if world.one_in(2) {
                victim.give_up();
            }
            world.after(world.a_while(), move || victim.heal());
        }
        Blow::Terminate => victim.terminating.cancel(),
        Blow::RestartCoordinator => {
            cluster.leaders().iter().for_each(|pod| pod.process.terminating.cancel());
        }
        Blow::SecondCoordinator => cluster.start_coordinator(),
        Blow::Rescale => cluster.wish(|wishes| wishes.spec.width = world.roll(1..=3)),
        Blow::FlawedEdit => cluster.wish(|wishes| {
            wishes.spec.flaw = world.pick(&[Flaw::Evident, Flaw::Hidden, Flaw::Fatal]);
            wishes.spec.width = world.roll(1..=3);
        }),
        Blow::Suspend => {
            cluster.wish(|wishes| wishes.suspend = true);
            let cluster = cluster.clone();
            world.after(world.a_while() / 4, move || cluster.wish(|it| it.suspend = false));
        }
        Blow::Savepoint => {
            let name = Some(SAVEPOINT.to_owned());
            match cluster.report().is_some_and(|report| !report.savepoints.is_empty()) {
                true => cluster.wish(|wishes| wishes.spec.restore_from = name),
                false => cluster.wish(|wishes| wishes.savepoint = name),
            }
        }
    }
}
