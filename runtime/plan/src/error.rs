//! Mistakes in a job, each tied to the field that holds it.

use std::fmt;
use std::sync::Arc;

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
pub(crate) struct At {
    pub levels: Vec<Level>,
    /// Within a composite, the step that uses it. The same field may be right for another.
    user: Option<Arc<str>>,
}

impl At {
    pub fn spec() -> Self {
        Self::default().key("spec")
    }

    pub fn key(&self, name: &str) -> Self {
        self.down([Level::Key(name.to_owned())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.down([Level::Index(index)])
    }

    pub fn down(&self, levels: impl IntoIterator<Item = Level>) -> Self {
        let mut deeper = self.clone();
        deeper.levels.extend(levels);
        deeper
    }

    pub fn used_by(&self, step: &str) -> Self {
        Self { user: Some(step.into()), ..self.clone() }
    }

    pub fn error(&self, message: impl fmt::Display) -> JobError {
        let message = match &self.user {
            Some(step) => format!("{message} (as used by `{step}`)"),
            None => message.to_string(),
        };
        JobError { at: self.clone(), message }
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
        self.levels.iter().enumerate().try_for_each(|(depth, level)| match level {
            Level::Key(name) if depth == 0 => f.write_str(name),
            Level::Key(name) => write!(f, ".{name}"),
            Level::Index(index) => write!(f, "[{index}]"),
        })
    }
}
