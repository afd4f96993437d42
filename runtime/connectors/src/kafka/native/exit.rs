//! Lets a client's last request go out before the process ends.

use std::ffi::c_int;
use std::sync::Once;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// The longest that the end of the process is put off.
const PATIENCE: Duration = Duration::from_secs(3);

static REPRIEVES: Mutex<usize> = Mutex::new(0);
static ENDED: Condvar = Condvar::new();

// SAFETY: this is the signature that the C standard gives it.
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// While one exists, a process that exits waits a little. Nothing else waits for a task's threads.
pub(in crate::kafka) struct Reprieve(());

impl Reprieve {
    /// Call this once a client exists: handlers run in reverse, and OpenSSL's must come after ours.
    pub fn new() -> Self {
        static REGISTRATION: Once = Once::new();
        REGISTRATION.call_once(|| _ = atexit(await_reprieves));
        *REPRIEVES.lock() += 1;
        Self(())
    }
}

impl Drop for Reprieve {
    fn drop(&mut self) {
        *REPRIEVES.lock() -= 1;
        ENDED.notify_all();
    }
}

extern "C" fn await_reprieves() {
    ENDED.wait_while_for(&mut REPRIEVES.lock(), |count| *count > 0, PATIENCE);
}
