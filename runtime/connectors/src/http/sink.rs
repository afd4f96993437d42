//! Stages rows, to be posted after their checkpoint or at once.

use std::collections::BTreeMap;
use std::fmt::Display;

use millrace_dataflow::{Committer, Context, Courier, Guarantee, Result, Sink, Writer, conceal};
use millrace_formats::{Credentials, Encoding, Secret, http_client};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::IDEMPOTENCY_KEY;
use super::body::Bodies;
use super::poster::{Endpoint, Poster};
use crate::outbox::{OpenGate, Outbox};
use crate::{MessageShape, SettingError, Topic};

/// The settings of an [`HttpSink`].
pub struct HttpSinkSettings {
    /// Where to post.
    pub url: String,
    /// Headers for every request.
    pub headers: BTreeMap<String, String>,
    /// The most rows in a request. Without it, a request is one row and not a list of one.
    pub batch_size: Option<usize>,
    /// Whether JSON goes as lines.
    pub json_lines: bool,
    /// Holds the credentials.
    pub secret: Option<Secret>,
}

/// Posts rows to a URL. A crash may repeat requests.
pub struct HttpSink {
    endpoint: Endpoint,
    secret: Option<Secret>,
    shape: MessageShape,
    is_staged: bool,
}

impl HttpSink {
    /// Checks the settings. `encoding` takes all of a batch's `columns`.
    pub fn new(
        settings: HttpSinkSettings,
        encoding: Encoding,
        columns: usize,
    ) -> Result<Self, SettingError> {
        let HttpSinkSettings { url, headers, batch_size, json_lines, secret } = settings;
        let bodies = Bodies::new(&encoding, batch_size, json_lines)?;
        let headers = headers.iter().map(|(name, value)| parse_header(name, value));
        let mut headers: HeaderMap = headers.collect::<Result<_, _>>()?;
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(bodies.content_type));
        let endpoint = Endpoint { url: parse_url(&url)?, headers, bodies };
        let shape = MessageShape::new(encoding, columns, Topic::Fixed(String::new()));
        Ok(Self { endpoint, secret, shape, is_staged: true })
    }

    /// Says whether output waits for its checkpoint, as it does by default.
    pub fn with_staging(self, is_staged: bool) -> Self {
        Self { is_staged, ..self }
    }

    fn poster(&self, context: &Context, writer: usize) -> Result<Box<Poster>> {
        let credentials = Credentials::read(self.secret.as_ref())?;
        // A server may quote the request that it refuses, and its answer goes into a dead letter.
        credentials.authorization().iter().chain(&credentials.token).for_each(|it| conceal(it));
        let client = http_client(&credentials)?;
        Ok(Box::new(Poster::new(client, self.endpoint.clone(), context.clone(), writer)))
    }
}

impl Sink for HttpSink {
    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    fn is_staged(&self) -> bool {
        self.is_staged
    }

    /// Only reads the Secret: a webhook may act on any request, and a proxy may be the only way.
    fn probe(&self) -> Result<()> {
        http_client(&Credentials::read(self.secret.as_ref())?)?;
        Ok(())
    }

    fn committer(&self, context: &Context, writer: usize) -> Result<Box<dyn Committer>> {
        Ok(self.poster(context, writer)?)
    }

    fn courier(&self, context: &Context) -> Result<Option<Box<dyn Courier>>> {
        Ok(Some(self.poster(context, context.channel.index)?))
    }

    fn writer(&self, context: &Context) -> Result<Box<dyn Writer>> {
        // What a server would refuse cannot be known without asking it.
        Ok(Box::new(Outbox::new(context, self.shape.clone(), OpenGate)))
    }
}

fn parse_url(url: &str) -> Result<Url, SettingError> {
    let wrong = |problem: &dyn Display| {
        SettingError::new("url", format!("{problem}; write `https://host/path`"))
    };
    let url = Url::parse(url).map_err(|error| wrong(&error))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(wrong(&"the scheme is not `http` or `https`"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(wrong(
            &"`username` and `password` belong in the Secret that `secretRef` names",
        ));
    }
    Ok(url)
}

fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), SettingError> {
    let wrong = |problem| SettingError::new("headers", format!("{name:?} {problem}"));
    let name = HeaderName::try_from(name).map_err(|_| wrong("is not the name of a header"))?;
    if matches!(name.as_str(), "content-length" | "transfer-encoding" | IDEMPOTENCY_KEY) {
        return Err(wrong("is set for each request; remove it"));
    }
    let value = HeaderValue::try_from(value).map_err(|_| wrong("must be one line of text"))?;
    Ok((name, value))
}
