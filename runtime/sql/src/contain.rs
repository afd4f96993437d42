//! Turns a panic in a SQL function into an error, so that it costs one row and not the job.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::SqlError;
use crate::error::Result;

thread_local! {
    static IS_CONTAINING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, whose panic is not logged: it becomes the reason of a rejected row instead.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let log = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_CONTAINING.get() {
                log(panic);
            }
        }));
    });
    IS_CONTAINING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINING.set(false);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no reason given");
        Err(SqlError(format!("a function cannot take these arguments: {text}")))
    })
}
