//! Runs one job through faults that a seed chooses, on one thread and in virtual time.
//!
//! ```text
//!  nemesis ─ strikes ─▶ coordinators ◀─ network ─▶ workers         oracle
//!                         │      ▲                  │    │           │ reads
//!                         ▼      └─ broker          ▼    ▼           ▼
//!                       storage                 storage  kafka    storage, kafka
//! ```
//!
//! The coordinator, the store, the journal, a worker's liaison and Kafka's committer are the real
//! ones. `docs/testing.md` lists the faults, and says how to replay a seed.

mod cluster;
mod coordinator_pod;
mod input;
mod job;
mod nemesis;
mod network;
mod oracle;
mod outside;
mod process;
mod tests;
mod worker;
mod world;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep_until, timeout};

use self::cluster::Cluster;
use self::oracle::Violation;
use self::world::{Sabotage, Sight, World};

/// How long the job may take to complete, once the faults have stopped.
const PATIENCE: Duration = Duration::from_secs(120);

/// All that decides what happens.
#[derive(Clone, Copy, Default)]
struct Scenario {
    seed: u64,
    sabotage: Option<Sabotage>,
    is_traced: bool,
}

struct Outcome {
    verdict: Result<(), Violation>,
    sights: BTreeSet<Sight>,
    trace: Vec<String>,
}

impl Scenario {
    fn run(self) -> Outcome {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            let world = Arc::new(World::new(self));
            let verdict = play(&Cluster::start(&world)).await;
            world.conclude(verdict)
        })
    }
}

async fn play(cluster: &Arc<Cluster>) -> Result<(), Violation> {
    nemesis::rage(cluster).await;
    cluster.world.calm_down();
    let completion = async {
        // A stale process or a late write has its last chance before the oracle looks.
        sleep_until(cluster.world.last_straggler()).await;
        cluster.completion().await;
    };
    if timeout(PATIENCE, completion).await.is_err() {
        return Err(Violation::Stuck(format!("{:?}", cluster.report())));
    }
    oracle::judge(cluster).await
}
