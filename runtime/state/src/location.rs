//! Where a store is, and how to reach it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use millrace_dataflow::bucket_url;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use url::Url;

use crate::StoreError;
use crate::error::Result;

/// The client retries only enough to hide a hiccup. Its callers try again, and say why meanwhile.
const RETRIES: usize = 3;
const RETRY_FOR: Duration = Duration::from_secs(3);

/// Only a backstop, since the store gives most requests a deadline that fits their size.
const TIMEOUT: &str = "10m";

/// Where a job's checkpoints are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// On a disk or a volume.
    Directory(PathBuf),
    /// Under `s3://BUCKET/PREFIX`, on the server that the `AWS_*` variables name.
    Bucket(Url),
}

impl Location {
    /// The location of another job's store beside this one.
    pub(crate) fn sibling(&self, job: &str) -> Self {
        match self {
            Self::Directory(directory) => Self::Directory(match directory.file_name() {
                Some(_) => directory.with_file_name(job),
                None => directory.join("..").join(job),
            }),
            Self::Bucket(url) => {
                let parent = url.path().rsplit_once('/').map_or("", |(parent, _)| parent);
                let mut sibling = url.clone();
                sibling.set_path(&format!("{parent}/{job}"));
                Self::Bucket(sibling)
            }
        }
    }

    pub(crate) fn connect(&self) -> Result<Arc<dyn ObjectStore>> {
        Ok(match self {
            Self::Directory(directory) => {
                Arc::new(LocalFileSystem::new_with_prefix(directory)?.with_fsync(true))
            }
            Self::Bucket(url) => {
                // It fails only if it has been done before.
                #[expect(deprecated, reason = "ring is the provider in the build")]
                let _ = rustls::crypto::ring::default_provider().install_default();
                let bucket = settings()?.with_url(url.as_str()).build().map_err(misconfigured)?;
                Arc::new(PrefixStore::new(bucket, url.path()))
            }
        })
    }
}

fn settings() -> Result<AmazonS3Builder> {
    let retry =
        RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_FOR, ..Default::default() };
    let settings = AmazonS3Builder::from_env()
        .with_retry(retry)
        .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT);
    let endpoints = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
    let Some(endpoint) = endpoints.iter().find_map(|key| settings.get_config_value(key)) else {
        return Ok(settings);
    };
    // The client repeats its endpoint in every error, so that must hold no password.
    let endpoint = Url::parse(&endpoint).ok().filter(|url| !url.authority().contains('@'));
    match endpoint.as_ref().map(Url::scheme) {
        Some("https") => Ok(settings),
        Some("http") => {
            Ok(settings.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp), "true"))
        }
        _ => Err(misconfigured("write the endpoint as https://HOST:PORT or http://HOST:PORT")),
    }
}

fn misconfigured(cause: impl fmt::Display) -> StoreError {
    StoreError::Unusable(format!(
        "{cause}; check the AWS_* variables, and that the system has CA certificates"
    ))
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains("://") {
            bucket_url(text).map(Self::Bucket)
        } else {
            Ok(Self::Directory(text.into()))
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(directory) => directory.display().fmt(f),
            Self::Bucket(url) => url.fmt(f),
        }
    }
}
