//! Picks out the changes of status that deserve an Event.

use kube::runtime::events::{Event, EventType};
use millrace_crds::{Phase, StreamJobStatus};

use crate::reason::Reason;
use crate::storage::folder_of;

/// The API server refuses a longer note.
const MAX_NOTE_BYTES: usize = 1024;

/// These last until the user acts. The others come and go in every start and rescale.
const WARNINGS: [Reason; 10] = [
    Reason::InvalidSpec,
    Reason::SpecRefused,
    Reason::EditFailing,
    Reason::OutOfMemory,
    Reason::ConfigMapMissing,
    Reason::NameTaken,
    Reason::ClaimInUse,
    Reason::ApplyFailed,
    Reason::Paused,
    Reason::Failed,
];

pub fn between(job: &str, before: &StreamJobStatus, after: &StreamJobStatus) -> Vec<Event> {
    let mut events = Vec::new();
    if before.phase != after.phase {
        match after.phase {
            Phase::Running => {
                events.push(event(EventType::Normal, "Started", "the job is running"));
            }
            Phase::Completed => {
                events.push(event(EventType::Normal, "Completed", "the job is done"));
            }
            Phase::Suspended => {
                events.push(event(EventType::Normal, "Suspended", "the job has stopped"));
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
        let note = format!(
            "rows could not be processed; in the coordinator's pod, `millrace rejected --state {}` \
             prints them, with the store's URL if it has one",
            folder_of(job)
        );
        events.push(event(EventType::Warning, "DeadLetters", &note));
    }
    if let Some(last) = after.last_savepoint.as_ref()
        && before.last_savepoint.as_ref() != Some(last)
    {
        let note = |outcome: &str| format!("the savepoint {} {outcome}", last.name);
        events.push(match &last.failure {
            None => event(EventType::Normal, "SavepointTaken", &note("has been taken")),
            Some(why) => {
                event(EventType::Warning, "SavepointFailed", &note(&format!("failed: {why}")))
            }
        });
    }
    // A count that grows is no news.
    let gist = |notice: &String| notice.replace(|it: char| it.is_ascii_digit(), "");
    let known: Vec<_> = before.notices.iter().map(gist).collect();
    let news = after.notices.iter().filter(|notice| !known.contains(&gist(notice)));
    events.extend(news.map(|notice| event(EventType::Warning, "Notice", notice)));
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
