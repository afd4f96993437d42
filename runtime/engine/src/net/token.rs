//! The secret that shows a caller to belong to the job.

use std::sync::Arc;

use subtle::ConstantTimeEq;
use tonic::metadata::MetadataValue;
use tonic::service::Interceptor;
use tonic::{Request, Status};

const HEADER: &str = "millrace-token-bin";

/// A job's token. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Token(Arc<str>);

impl Token {
    /// Wraps the secret.
    pub fn new(secret: &str) -> Self {
        Self(secret.into())
    }

    /// Lets a request through if it carries this token.
    pub(super) fn admit(&self, request: Request<()>) -> Result<Request<()>, Status> {
        let shown = request.metadata().get_bin(HEADER).and_then(|value| value.to_bytes().ok());
        match shown.is_some_and(|shown| shown.ct_eq(self.0.as_bytes()).into()) {
            true => Ok(request),
            false => Err(Status::unauthenticated("this is not the job's token")),
        }
    }
}

/// Shows the token on each outgoing request.
impl Interceptor for Token {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let mut value = MetadataValue::from_bytes(self.0.as_bytes());
        value.set_sensitive(true);
        request.metadata_mut().insert_bin(HEADER, value);
        Ok(request)
    }
}
