//! A pod's process, which can be killed or paused wherever it waits.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub struct Process {
    name: String,
    /// Its SIGTERM.
    pub terminating: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_dead: bool,
    /// How many pauses, and how many partitions, have begun and not ended.
    pauses: usize,
    partitions: usize,
    is_given_up: bool,
    connections: CancellationToken,
    /// Every task that has run something of it.
    wakers: Vec<Waker>,
}

impl Process {
    pub fn new(name: String) -> Arc<Self> {
        Arc::new(Self { name, terminating: CancellationToken::new(), state: Mutex::default() })
    }

    /// Runs `work` while the process runs, and drops it when the process dies.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut is_known) = (pin!(work), false);
        poll_fn(|context| {
            let mut state = self.state.lock();
            if !std::mem::replace(&mut is_known, true)
                && !state.wakers.iter().any(|waker| waker.will_wake(context.waker()))
            {
                state.wakers.push(context.waker().clone());
            }
            if state.is_dead {
                return Poll::Ready(None);
            }
            if state.pauses > 0 {
                return Poll::Pending;
            }
            drop(state);
            work.as_mut().poll(context).map(Some)
        })
        .await
    }

    pub fn kill(&self) {
        let mut state = self.state.lock();
        state.is_dead = true;
        state.wakers.drain(..).for_each(Waker::wake);
    }

    pub fn pause(&self) {
        self.state.lock().pauses += 1;
    }

    pub fn resume(&self) {
        let mut state = self.state.lock();
        state.pauses -= 1;
        state.wakers.iter().for_each(Waker::wake_by_ref);
    }

    /// Parts it from the other pods. It still reaches the store and the brokers.
    pub fn cut_off(&self) {
        self.state.lock().partitions += 1;
        self.break_connections();
    }

    pub fn heal(&self) {
        self.state.lock().partitions -= 1;
    }

    pub fn break_connections(&self) {
        let broken = std::mem::take(&mut self.state.lock().connections);
        broken.cancel();
    }

    /// Cancelled when the connections that it has now break.
    pub fn connections(&self) -> CancellationToken {
        self.state.lock().connections.clone()
    }

    /// Has it replaced, though it may live on.
    pub fn give_up(&self) {
        self.state.lock().is_given_up = true;
    }

    pub fn is_dead(&self) -> bool {
        self.state.lock().is_dead
    }

    pub fn is_given_up(&self) -> bool {
        self.state.lock().is_given_up
    }

    pub fn is_reachable(&self) -> bool {
        let state = self.state.lock();
        !state.is_dead && state.pauses == 0 && state.partitions == 0
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
