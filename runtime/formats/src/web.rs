//! HTTP and TLS clients that take their credentials from a [`crate::Secret`].

use std::io;
use std::time::Duration;

use reqwest::blocking::Client;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::Credentials;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// Trusts `ca.crt`, or else the system's authorities, and shows `tls.crt` with `tls.key`.
pub fn tls_config(credentials: &Credentials) -> io::Result<ClientConfig> {
    let unusable = |key: &str| io::Error::other(format!("`{key}` in the Secret is not valid PEM"));
    let certificates = |key, pem: &str| {
        let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        all.ok().filter(|all| !all.is_empty()).ok_or_else(|| unusable(key))
    };
    #[expect(
        deprecated,
        reason = "ring has no post-quantum algorithms, but is the one in the build"
    )]
    let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let builder = match &credentials.authorities {
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates("ca.crt", pem)?);
            builder.with_root_certificates(roots)
        }
        None => builder.with_platform_verifier().map_err(io::Error::other)?,
    };
    match &credentials.identity {
        None => Ok(builder.with_no_client_auth()),
        Some((chain, key)) => {
            let key =
                PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| unusable("tls.key"))?;
            builder.with_client_auth_cert(certificates("tls.crt", chain)?, key).map_err(|_| {
                io::Error::other("`tls.key` in the Secret is not the key of `tls.crt`")
            })
        }
    }
}

/// Sends `token` as a bearer token, or `username` and `password`. It follows no redirect, which
/// could lead them elsewhere.
pub fn http_client(credentials: &Credentials) -> io::Result<Client> {
    let mut headers = HeaderMap::new();
    if let Some(authorization) = credentials.authorization() {
        let mut header = HeaderValue::try_from(authorization)
            .map_err(|_| io::Error::other("`token` in the Secret must be one line"))?;
        header.set_sensitive(true);
        headers.insert(AUTHORIZATION, header);
    }
    Client::builder()
        .tls_backend_preconfigured(tls_config(credentials)?)
        .default_headers(headers)
        .redirect(reqwest::redirect::Policy::none())
        .timeout(REQUEST_TIMEOUT)
        .build()
        .map_err(io::Error::other)
}
