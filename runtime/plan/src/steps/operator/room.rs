//! The settings that limit how many rows wait in an operator.

use millrace_crds::Count;
use millrace_operators::Room;
use serde::Deserialize;

use super::Call;
use crate::error::Result;

/// Pausing loses nothing, and so may start sooner than rejecting.
const DEFAULT_BEFORE_PAUSE: i64 = 100_000;
const DEFAULT_BEFORE_REJECTION: i64 = 1_000_000;
const MAX_WAITING: i64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum WhenFull {
    Wait,
    Reject,
}

/// An `obstacle` is why pausing an input could also stop the rows that it waits for.
pub(super) fn room(
    call: &Call,
    max_waiting: Option<Count>,
    when_full: Option<WhenFull>,
    obstacle: Option<&str>,
) -> Result<Room> {
    let obstacle = if call.shares_sources() { Some("the inputs share a source") } else { obstacle };
    if let (Some(WhenFull::Wait), Some(obstacle)) = (when_full, obstacle) {
        return Err(call.with_at.key("whenFull").error(format!(
            "{obstacle}, so pausing one input could stop the rows that it waits for; use `reject`"
        )));
    }
    let pauses = obstacle.is_none() && when_full != Some(WhenFull::Reject);
    let default = if pauses { DEFAULT_BEFORE_PAUSE } else { DEFAULT_BEFORE_REJECTION };
    let (rows, at) =
        (max_waiting.unwrap_or(Count::Number(default)), call.with_at.key("maxWaiting"));
    Ok(Room { rows: call.site.bindings.count(&rows, 1..=MAX_WAITING, &at)? as usize, pauses })
}
