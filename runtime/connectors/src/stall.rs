//! Waits for a destination that does not answer, where a fault would restart the whole job.

use std::time::Duration;

use millrace_dataflow::{Context, Fault, Remark, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How long a destination may be silent before status says so.
pub(crate) const NOTABLE_SILENCE: Duration = Duration::from_secs(5);

/// The tries at one piece of work. It takes its complaint back when it is dropped.
pub(crate) struct Stall<'a> {
    context: &'a Context,
    pause: Duration,
    has_complained: bool,
}

impl<'a> Stall<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, pause: FIRST_PAUSE, has_complained: false }
    }

    /// Reports a fault that may pass, and waits until the next try. Any other is given back.
    pub fn sit_out(&mut self, fault: Fault) -> Result<()> {
        if let Fault::Fatal(_) = fault {
            return Err(fault);
        }
        self.report(&fault);
        self.pause(Duration::ZERO)
    }

    /// Has status show `fault`.
    pub fn report(&mut self, fault: &Fault) {
        self.context.remark(Remark::Hindered(fault.to_string()));
        self.has_complained = true;
    }

    /// Reports a silence that the caller goes on waiting through, unless the assignment has ended.
    pub fn endure(&mut self, silence: &Fault) -> Result<()> {
        self.report(silence);
        self.context.check_running()
    }

    /// Waits, longer each time and for `at_least`. Fails once the assignment has ended.
    pub fn pause(&mut self, at_least: Duration) -> Result<()> {
        let pause = self.pause.max(at_least);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        self.context.host.pause(pause)
    }

    /// Whether more than one try has failed.
    pub fn is_lasting(&self) -> bool {
        self.pause > FIRST_PAUSE
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        if self.has_complained {
            self.context.remark(Remark::Unhindered);
        }
    }
}

/// Tries until `attempt` succeeds, fails for good, or the assignment ends.
pub(crate) fn persist<T>(context: &Context, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut stall = Stall::new(context);
    loop {
        match attempt() {
            Ok(outcome) => return Ok(outcome),
            Err(fault) => stall.sit_out(fault)?,
        }
    }
}
