//! The registry's REST interface.

use std::collections::HashMap;
use std::error::Error;
use std::io::Read;
use std::iter;
use std::sync::Arc;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{StatusCode, Url, blocking};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{Definition, Language, Registry};
use crate::value::MAX_DEPTH;
use crate::{Credentials, FormatError, http_client};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// The registry's codes for a subject, a version and a schema that it does not have.
const NOT_FOUND: [u32; 3] = [40401, 40402, 40403];

pub(super) struct Client {
    http: blocking::Client,
    url: Url,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    schema: String,
    #[serde(default)]
    schema_type: Language,
    #[serde(default)]
    references: Option<Vec<Reference>>,
}

#[derive(Serialize, Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct Registered {
    id: u32,
    version: i32,
}

#[derive(Default, Deserialize)]
struct Refusal {
    error_code: u32,
    message: String,
}

/// The references that have been followed, by subject and version.
type Followed = HashMap<(String, i32), Arc<Definition>>;

impl Client {
    pub fn connect(registry: &Registry) -> Result<Self, FormatError> {
        let unusable = |error| FormatError::Schema(format!("the registry's Secret: {error}"));
        let credentials = Credentials::read(registry.secret.as_ref()).map_err(unusable)?;
        let http = http_client(&credentials).map_err(unusable)?;
        Ok(Self { http, url: registry.url.clone() })
    }

    /// The schema with this id, if there is one.
    pub fn fetch(&self, id: u32) -> Result<Option<Definition>, FormatError> {
        let stored = self.call(&["schemas", "ids", &id.to_string()], None)?;
        stored.map(|stored| self.follow(stored, &mut Followed::new(), 0)).transpose()
    }

    fn follow(
        &self,
        stored: Stored,
        followed: &mut Followed,
        depth: usize,
    ) -> Result<Definition, FormatError> {
        if depth > MAX_DEPTH {
            return Err(self.refusal(format!("has references more than {MAX_DEPTH} deep")));
        }
        let mut imports = Vec::new();
        for Reference { name, subject, version } in stored.references.unwrap_or_default() {
            let key = (subject, version);
            if !followed.contains_key(&key) {
                let path = ["subjects", &key.0, "versions", &version.to_string()];
                let import = self.call(&path, None)?.ok_or_else(|| {
                    self.refusal(format!("lacks version {version} of the subject `{}`", key.0))
                })?;
                let import = self.follow(import, followed, depth + 1)?;
                followed.insert(key.clone(), import.into());
            }
            imports.push((name, followed[&key].clone()));
        }
        Ok(Definition { language: stored.schema_type, text: stored.schema, imports })
    }

    /// The id of a schema. Its imports go under their own names, as with Confluent's serializers.
    pub fn register(&self, subject: &str, definition: &Definition) -> Result<u32, FormatError> {
        let mut versions = HashMap::new();
        for (name, import) in definition.all_imports() {
            versions.insert(name, self.register_one(name, import, &versions)?.version);
        }
        Ok(self.register_one(subject, definition, &versions)?.id)
    }

    /// Looks the schema up first, so that one that is known takes no right to write.
    fn register_one(
        &self,
        subject: &str,
        definition: &Definition,
        versions: &HashMap<&str, i32>,
    ) -> Result<Registered, FormatError> {
        let references = definition.imports.iter().map(|(name, _)| Reference {
            name: name.clone(),
            subject: name.clone(),
            version: versions[name.as_str()],
        });
        let stored = Stored {
            schema: definition.text.clone(),
            schema_type: definition.language,
            references: Some(references.collect()),
        };
        let look_up = || self.call(&["subjects", subject], Some(&stored));
        if let Some(known) = look_up()? {
            return Ok(known);
        }
        self.call::<IgnoredAny>(&["subjects", subject, "versions"], Some(&stored))?;
        look_up()?
            .ok_or_else(|| self.outage(format!("has not yet stored the schema of `{subject}`")))
    }

    /// Gets `path`, or posts `body` to it. `None` is the registry's word that it has no such thing.
    fn call<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: Option<&Stored>,
    ) -> Result<Option<T>, FormatError> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("HTTP has paths").pop_if_empty().extend(path);
        let request = match body {
            Some(body) => self.http.post(url).header(CONTENT_TYPE, MEDIA_TYPE).json(body),
            None => self.http.get(url),
        };
        let silent = |error: &dyn Error| {
            let cause = iter::successors(Some(error), |error| (*error).source()).last();
            self.outage(format!("does not answer: {}", cause.unwrap_or(error)))
        };
        let response = request.header(ACCEPT, MEDIA_TYPE).send().map_err(|error| silent(&error))?;
        let (status, mut answer) = (response.status(), Vec::new());
        response.take(MAX_ANSWER_BYTES).read_to_end(&mut answer).map_err(|error| silent(&error))?;

        let asked = path.join("/");
        if status.is_success() {
            let unreadable =
                |error| self.refusal(format!("gives an odd answer for {asked}: {error}"));
            return serde_json::from_slice(&answer).map(Some).map_err(unreadable);
        }
        let Refusal { error_code, message } = serde_json::from_slice(&answer).unwrap_or_default();
        let answered = format!("answers {status} for {asked}");
        match status {
            StatusCode::NOT_FOUND if NOT_FOUND.contains(&error_code) => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(self.refusal(format!("{answered}; check the registry's `secretRef`")))
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                Err(self.outage(answered))
            }
            _ if status.is_server_error() => Err(self.outage(answered)),
            _ if message.is_empty() => Err(self.refusal(format!("{answered}; check its `url`"))),
            _ => Err(self.refusal(format!("{answered}: {message}"))),
        }
    }

    fn outage(&self, what: String) -> FormatError {
        FormatError::RegistryDown { url: self.url.to_string(), what }
    }

    fn refusal(&self, what: String) -> FormatError {
        FormatError::Registry { url: self.url.to_string(), what }
    }
}
