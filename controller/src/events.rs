//! Picks out the changes of status that deserve an Event.

use kube::runtime::events::{Event, EventType};
use millrace_crds::{Phase, StreamJobStatus};

use crate::reason::Reason;

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// These last until the user acts. The others come and go in every start and rescale.
const WARNINGS: [Reason; 8] = [
    Reason::InvalidSpec,
    Reason::SpecRefused,
    Reason::ConfigMapMissing,
    Reason::NameTaken,
    Reason::ClaimInUse,
    Reason::ApplyFailed,
    Reason::Paused,
    Reason::Failed,
];

pub fn between(before: &StreamJobStatus, after: &StreamJobStatus) -> Vec<Event> {
    let mut events = Vec::new();
    if before.phase != after.phase {
        match after.phase {
            Phase::Running => {
                events.push(event(EventType::Normal, "Started", "the job is running"));
            }
            Phase::Completed => {
                events.push(event(EventType::Normal, "Completed", "the job is done"));
            }
            Phase::Pending | Phase::Failed => {}
        }
    }
    for region in &after.regions {
        let earlier = before.regions.iter().find(|it| it.name == region.name);
        if let Some(earlier) = earlier.filter(|it| it.width != region.width) {
            let (name, from, to) = (&region.name, earlier.width, region.width);
            let note = format!("the region {name} goes from width {from} to {to}");
            events.push(event(EventType::Normal, "Rescaled", &note));
        }
    }
    let edited = before.observed_generation != after.observed_generation;
    for reason in WARNINGS {
        let is_news = edited || reason.message_in(before).is_none();
        if let Some(message) = reason.message_in(after).filter(|_| is_news) {
            events.push(event(EventType::Warning, &reason.to_string(), message));
        }
    }
    if before.dead_letters == 0 && after.dead_letters > 0 {
        let note = "rows could not be processed; in the coordinator's pod, \
                    `millrace rejected --state /var/lib/millrace` prints them";
        events.push(event(EventType::Warning, "DeadLetters", note));
    }
    events
}

fn event(type_: EventType, reason: &str, note: &str) -> Event {
    Event {
        type_,
        reason: reason.into(),
        note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into()),
        action: "Reconcile".into(),
        secondary: None,
    }
}
