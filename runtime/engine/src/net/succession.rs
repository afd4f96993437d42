//! When a coordinator that stands by takes the job over.
//!
//! Any moment would be safe, as the store fences the one before. This only keeps two that both work
//! from taking it from each other.

use std::time::{Duration, Instant};

use millrace_state::Holder;

/// How long a leader may neither answer nor commit.
const PATIENCE: Duration = Duration::from_secs(4);

/// The same for one that has taken over from this coordinator, which may be the one that is cut off.
const DEPOSED_PATIENCE: Duration = Duration::from_secs(30);

pub struct Succession {
    own_address: String,
    is_deposed: bool,
    /// The store as it has been since the leader's last sign of life.
    silent: Option<(Holder, Instant)>,
}

impl Succession {
    pub fn new(own_address: String, is_deposed: bool) -> Self {
        Self { own_address, is_deposed, silent: None }
    }

    /// The address of the leader, unless there is none to wait for.
    pub fn rival<'a>(&self, holder: &'a Holder) -> Option<&'a str> {
        holder.address.as_deref().filter(|address| *address != self.own_address)
    }

    /// Notes whether the leader has answered a call made at `asked`, and says whether to take over.
    pub fn is_due(
        &mut self,
        holder: Holder,
        has_answered: bool,
        asked: Instant,
        now: Instant,
    ) -> bool {
        self.silent.take_if(|(before, _)| has_answered || *before != holder);
        self.is_deposed &= !has_answered;
        let patience = if self.is_deposed { DEPOSED_PATIENCE } else { PATIENCE };
        !has_answered && now >= self.silent.get_or_insert((holder, asked)).1 + patience
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first second at which it takes over, if the leader answers and commits until those given.
    fn takeover(is_deposed: bool, answers_until: u64, commits_until: u64) -> Option<u64> {
        let (mut succession, start) = (Succession::new("own".into(), is_deposed), Instant::now());
        (1..100).find(|&second| {
            let newest_manifest = Some(second.min(commits_until).to_string());
            let holder = Holder { term: 1, address: Some("other".into()), newest_manifest };
            let now = start + Duration::from_secs(second);
            succession.is_due(holder, second <= answers_until, now, now)
        })
    }

    #[test]
    fn a_leader_that_answers_or_commits_is_left_alone() {
        assert_eq!(takeover(false, 100, 0), None);
        assert_eq!(takeover(false, 0, 100), None);
        assert_eq!(takeover(false, 10, 10), Some(15));
    }

    #[test]
    fn one_that_was_deposed_is_patient_until_it_has_reached_its_successor() {
        assert_eq!(takeover(true, 0, 0), Some(31));
        assert_eq!(takeover(true, 10, 0), Some(15));
    }
}
