//! A request to a server, whose sender cannot know what became of it unless the answer arrives.

use std::fmt::Arguments;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;

use crate::simulation::oracle::Violation;
use crate::simulation::process::Process;
use crate::simulation::world::{Step, World};

/// A process in its world.
#[derive(Clone)]
pub struct Caller {
    pub world: Arc<World>,
    pub process: Arc<Process>,
}

/// What the server does. It is told whether the sender has long stopped waiting.
type Effect<T> = Box<dyn FnOnce(&Caller, bool) -> T + Send>;

/// If its sender gives up or dies, it is lost, takes effect all the same, or does so much later.
struct InFlight<'a, T: 'static> {
    caller: &'a Caller,
    effect: Option<Effect<T>>,
}

impl Caller {
    pub async fn request<T: 'static>(
        &self,
        step: Step,
        effect: impl FnOnce(&Self, bool) -> T + Send + 'static,
    ) -> io::Result<T> {
        let mut request = InFlight { caller: self, effect: Some(Box::new(effect)) };
        self.world.step(step, &self.process).await;
        self.world.travel().await;
        let Some(effect) = request.effect.take_if(|_| !self.world.has_mishap()) else {
            self.trace(format_args!("gets no answer ({step:?})"));
            return Err(io::ErrorKind::TimedOut.into());
        };
        let answer = effect(self, false);
        self.world.step(step, &self.process).await;
        self.world.travel().await;
        Ok(answer)
    }

    /// Starts a task of the process. A panic must not pass for one more crash.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let Self { world, process } = self.clone();
        tokio::spawn(async move {
            if AssertUnwindSafe(process.run(work)).catch_unwind().await.is_err() {
                world.object(Violation::Panic(process.to_string()));
            }
        });
    }

    pub fn trace(&self, event: Arguments<'_>) {
        self.world.trace(format_args!("{} {event}", self.process));
    }
}

impl<T> Drop for InFlight<'_, T> {
    fn drop(&mut self) {
        let world = &self.caller.world;
        let Some(effect) = self.effect.take().filter(|_| !world.is_calm()) else { return };
        match world.roll(0..=3) {
            0 => {}
            1 => drop(effect(self.caller, false)),
            _ => {
                let caller = self.caller.clone();
                world.after(world.a_while(), move || {
                    caller.trace(format_args!("made a request that lands only now:"));
                    effect(&caller, true);
                });
            }
        }
    }
}
