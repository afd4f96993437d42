//! What is wrong with a connector's settings.

use std::fmt;

/// A setting that cannot work. It never repeats a value that may be secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingError {
    /// The setting's name inside the connector, such as `brokers`.
    pub field: &'static str,
    /// The cause and the remedy.
    pub message: String,
}

impl SettingError {
    pub(crate) fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

impl std::error::Error for SettingError {}
