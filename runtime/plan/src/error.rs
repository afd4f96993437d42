//! Mistakes in a job, each tied to the field that holds it.

use std::fmt;

use millrace_connectors::SettingError;
use millrace_crds::yaml::Level;

pub(crate) type Result<T, E = JobError> = std::result::Result<T, E>;

/// Why a job cannot run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{at}: {message}")]
pub struct JobError {
    pub(crate) at: At,
    pub(crate) message: String,
}

/// The way to a field of the resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct At(pub Vec<Level>);

impl At {
    pub fn spec() -> Self {
        Self::default().key("spec")
    }

    pub fn key(&self, name: &str) -> Self {
        Self([&self.0[..], &[Level::Key(name.to_owned())]].concat())
    }

    pub fn index(&self, index: usize) -> Self {
        Self([&self.0[..], &[Level::Index(index)]].concat())
    }

    pub fn error(&self, message: impl fmt::Display) -> JobError {
        JobError { at: self.clone(), message: message.to_string() }
    }

    /// Places the outcome of checking this field.
    pub fn check<T>(&self, outcome: Result<T, impl fmt::Display>) -> Result<T> {
        outcome.map_err(|error| self.error(error))
    }

    /// Places the outcome of checking the connector whose settings are here.
    pub fn check_settings<T>(&self, outcome: Result<T, SettingError>) -> Result<T> {
        outcome.map_err(|error| self.key(error.field).error(error.message))
    }

    /// The only one of `choices` that is given, with its field.
    pub fn exactly_one<T, const N: usize>(
        &self,
        choices: [(&str, Option<T>); N],
    ) -> Result<(T, At)> {
        let names = choices.each_ref().map(|(name, _)| *name).join("`, `");
        let mut given = choices.into_iter().filter_map(|(name, choice)| Some((name, choice?)));
        match (given.next(), given.next()) {
            (Some((name, choice)), None) => Ok((choice, self.key(name))),
            (None, _) => {
                Err(self.error(format!("give one of `{names}`; one without settings needs `{{}}`")))
            }
            (Some((first, _)), Some((second, _))) => {
                Err(self.key(second).error(format!("give `{first}` or `{second}`, not both")))
            }
        }
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, level)| match level {
            Level::Key(name) if depth == 0 => f.write_str(name),
            Level::Key(name) => write!(f, ".{name}"),
            Level::Index(index) => write!(f, "[{index}]"),
        })
    }
}
