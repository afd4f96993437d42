//! What one run of the planner knows of Secrets, and where it lets their values go.
//!
//! A job is first planned with stand-ins for those values. That plan is all that `check` and the
//! controller make, and it gives the messages and the signatures, which so cannot hold a value.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use millrace_crds::yaml::Level;
use millrace_formats::Secret;

use crate::error::{At, Result};
use crate::objects::check_name;
use crate::surroundings::Surroundings;

/// Passes for a string, a number, a port and a boolean.
pub(crate) const STAND_IN: &str = "1";

/// The value of each parameter that is kept in a Secret.
pub(crate) type SecretValues = BTreeMap<String, String>;

pub(crate) struct Secrets {
    surroundings: Surroundings,
    values: Option<SecretValues>,
    /// Each Secret that was asked for, and where first.
    noted: Mutex<BTreeMap<String, At>>,
}

impl Secrets {
    pub fn new(surroundings: &Surroundings, values: Option<SecretValues>) -> Self {
        Self { surroundings: surroundings.clone(), values, noted: Mutex::default() }
    }

    pub fn are_known(&self) -> bool {
        self.values.is_some()
    }

    pub fn value_of(&self, parameter: &str) -> Option<&str> {
        self.values.as_ref()?.get(parameter).map(String::as_str)
    }

    /// Takes note that the job needs the Secret that `at.name` names, so that pods will mount it.
    pub fn note(&self, name: &str, at: &At) -> Result<Secret> {
        check_name(name, &at.key("name"))?;
        self.noted().entry(name.to_owned()).or_insert_with(|| at.key("name"));
        Ok(Secret::in_folder(self.surroundings.secret_folder(name)))
    }

    pub fn noted(&self) -> MutexGuard<'_, BTreeMap<String, At>> {
        self.noted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the setting `at` gets for `text`, of which some part is a Secret's or its stand-in.
    ///
    /// Only the settings for making a connection may hold one. Others, such as paths, topics and
    /// spans, show in checkpoints and status.
    pub fn admit(&self, text: String, at: &At) -> Result<String> {
        let keys: Vec<_> = at.levels.iter().map(key).collect();
        let within_step =
            keys.windows(2).position(|it| matches!(it, [None, Some("source" | "sink")]));
        let is_bare = !text.contains(':');
        let stand_in = match within_step.map_or(&[][..], |start| &keys[start..]) {
            [.., Some("mqtt"), Some("url")] if is_bare => "mqtt://secret.invalid",
            [.., Some("url")] if is_bare => "https://secret.invalid",
            [.., Some("brokers"), None] if is_bare => "secret.invalid:1",
            [.., Some("url")]
            | [.., Some("brokers"), None]
            | [.., Some("properties" | "headers"), Some(_)] => &text,
            _ => {
                return Err(at.error(
                    "a value from a Secret would show in checkpoints or status here; it may stand \
                     in SQL, and in a connector's `url`, `brokers`, `properties` and `headers`",
                ));
            }
        };
        Ok(if self.are_known() { text } else { stand_in.to_owned() })
    }
}

fn key(level: &Level) -> Option<&str> {
    match level {
        Level::Key(key) => Some(key),
        Level::Index(_) => None,
    }
}
