//! Confluent-compatible schema registries, and the header by which a message names its schema.

mod client;
mod writers;

use std::sync::Arc;

use reqwest::Url;

use self::client::Client;
pub(crate) use self::writers::Writers;
use crate::{FormatError, Secret};

/// The first byte of a header. A big-endian id of four bytes follows.
const MAGIC: u8 = 0;

/// A schema registry that has not been contacted yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Registry {
    url: Url,
    secret: Option<Secret>,
    subject: String,
}

impl Registry {
    /// The registry at `url`, or why that is no address for one.
    pub fn new(url: &str, secret: Option<Secret>) -> Result<Self, &'static str> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("this must be a URL such as `http://registry:8081`")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("a registry's URL has no credentials or query; use `secretRef`");
        }
        Ok(Self { url, secret, subject: String::new() })
    }

    /// The same registry for a sink, whose schema goes under `subject`.
    pub fn with_subject(self, subject: String) -> Self {
        Self { subject, ..self }
    }

    /// The header for messages in a schema, which is registered if the subject lacks it.
    pub(crate) fn header(&self, definition: &Definition) -> Result<Vec<u8>, FormatError> {
        let id = Client::connect(self)?.register(&self.subject, definition)?;
        Ok([&[MAGIC][..], &id.to_be_bytes()].concat())
    }
}

/// A language in which schemas are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Language {
    #[default]
    Avro,
    Protobuf,
    #[serde(other)]
    Json,
}

/// The text of a schema, and the schemas that it refers to by name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub language: Language,
    pub text: String,
    pub imports: Vec<(String, Arc<Definition>)>,
}

impl Definition {
    /// The imports at any depth, each once and after its own.
    pub fn all_imports(&self) -> Vec<(&str, &Self)> {
        let mut all = Vec::new();
        self.collect_imports(&mut all);
        all
    }

    fn collect_imports<'a>(&'a self, all: &mut Vec<(&'a str, &'a Self)>) {
        for (name, import) in &self.imports {
            if all.iter().all(|(known, _)| known != name) {
                import.collect_imports(all);
                all.push((name, import));
            }
        }
    }
}
