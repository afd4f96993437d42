//! The time for which a broker that has lost the session has kept no messages for the job.

use std::fmt;

use chrono::{DateTime, SecondsFormat};
use millrace_dataflow::Time;

/// What is known of the session.
#[derive(Default)]
pub(super) struct Contact {
    /// When the job was last known to be subscribed. Absent if it has never been.
    heard: Option<Time>,
    /// The same for a session that was lost, until the job has subscribed again.
    lost_after: Option<Time>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Gap {
    from: Time,
    to: Time,
}

impl Contact {
    /// Notes that the job was subscribed at `time`.
    pub fn hear(&mut self, time: Time) {
        self.heard = self.heard.max(Some(time));
    }

    /// Notes that the broker has accepted a connection.
    pub fn begin(&mut self, has_session: bool) {
        if !has_session {
            self.lost_after = self.lost_after.or(self.heard);
        }
    }

    /// The gap that ends as the job is subscribed again at `time`, if there is one.
    pub fn close_gap(&mut self, time: Time) -> Option<Gap> {
        self.lost_after.take().map(|from| Gap { from, to: time })
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [self.from, self.to].map(|time| {
            DateTime::from_timestamp_nanos(time).to_rfc3339_opts(SecondsFormat::Millis, true)
        });
        write!(f, "that were waiting or published between {from} and {to}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_lasts_until_the_job_has_subscribed_again() {
        let mut contact = Contact::default();
        contact.begin(false);
        assert_eq!(contact.close_gap(1), None, "a first connection");
        contact.hear(2);
        contact.begin(true);
        assert_eq!(contact.close_gap(3), None, "a session that was kept");

        contact.hear(4);
        contact.begin(false);
        // That connection made a session, but broke before it had subscribed.
        contact.begin(true);
        assert_eq!(contact.close_gap(9), Some(Gap { from: 4, to: 9 }));
        assert_eq!(contact.close_gap(10), None);
    }
}
