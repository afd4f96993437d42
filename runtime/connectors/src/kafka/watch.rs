//! Tells a quiet topic from a lost cluster, which look the same to a reader.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use millrace_dataflow::{Fault, Result};
use parking_lot::Mutex;
use rdkafka::Offset;

use super::client::Client;
use super::topics::{Sizes, Topics, growth};
use super::{TIMEOUT, TopicPartition};

const PROBE_EVERY: Duration = Duration::from_secs(5);
const LISTEN_FOR: Duration = Duration::from_millis(250);
/// For how long an answer from the partitions' leaders vouches for them.
const TRUST_FOR: Duration = Duration::from_secs(7);

struct Findings {
    /// When the leaders last answered, unless there has been trouble since.
    answered: Option<Instant>,
    fault: Option<Fault>,
}

/// Probes the leaders of a reader's partitions from a thread that ends soon after this is dropped.
pub(super) struct Watch(Arc<Mutex<Findings>>);

impl Watch {
    /// Also watches that the topics in `expected` gain no partitions over those sizes.
    pub fn start(
        client: Client,
        partitions: Vec<TopicPartition>,
        expected: Option<(Topics, Sizes)>,
    ) -> Result<Self> {
        let findings =
            Arc::new(Mutex::new(Findings { answered: Some(Instant::now()), fault: None }));
        let prober = Prober { client, partitions, expected, findings: Arc::downgrade(&findings) };
        thread::Builder::new().name("kafka-watch".to_owned()).spawn(move || prober.run())?;
        Ok(Self(findings))
    }

    /// Whether new messages would arrive.
    pub fn is_connected(&self) -> bool {
        self.0.lock().answered.is_some_and(|answered| answered.elapsed() < TRUST_FOR)
    }

    /// Fails once the reader has to be started again.
    pub fn check(&self) -> Result<()> {
        self.0.lock().fault.take().map_or(Ok(()), Err)
    }
}

struct Prober {
    client: Client,
    partitions: Vec<TopicPartition>,
    expected: Option<(Topics, Sizes)>,
    findings: Weak<Mutex<Findings>>,
}

impl Prober {
    fn run(self) {
        let mut last_probe = Instant::now();
        while self.findings.strong_count() > 0 {
            if self.client.hears_trouble(LISTEN_FOR) {
                self.note(|findings| findings.answered = None);
            } else if last_probe.elapsed() < PROBE_EVERY {
                continue;
            }
            if let Err(fault) = self.await_leaders().and_then(|()| self.check_sizes()) {
                return self.note(|findings| findings.fault = Some(fault));
            }
            last_probe = Instant::now();
            self.client.listener().forget_complaint();
            self.note(|findings| findings.answered = Some(last_probe));
        }
    }

    /// Outlasts an election or a broker's restart, during which a request may fail at once.
    fn await_leaders(&self) -> Result<()> {
        let deadline = Instant::now() + TIMEOUT;
        while let Err(fault) = self.client.bounds(&self.partitions, Offset::End) {
            if Instant::now() >= deadline || self.findings.strong_count() == 0 {
                return Err(fault);
            }
            self.note(|findings| findings.answered = None);
            thread::sleep(LISTEN_FOR);
        }
        Ok(())
    }

    /// Partitions are dealt out when an assignment starts, so new ones need a new assignment.
    fn check_sizes(&self) -> Result<()> {
        let Some((topics, before)) = &self.expected else { return Ok(()) };
        let growth = growth(before, &topics.sizes(&self.client)?);
        growth.map_or(Ok(()), |growth| Err(self.client.listener().fault(growth)))
    }

    fn note(&self, change: impl FnOnce(&mut Findings)) {
        if let Some(findings) = self.findings.upgrade() {
            change(&mut findings.lock());
        }
    }
}
