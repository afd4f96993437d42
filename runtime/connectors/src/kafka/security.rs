//! From a Secret to librdkafka's properties, and from a refusal to its remedy.

use millrace_formats::Credentials;
use rdkafka::error::RDKafkaErrorCode;

/// The properties for these credentials. The user's own may choose another protocol or mechanism.
pub(super) fn properties(credentials: &Credentials) -> Vec<(&'static str, &str)> {
    let Credentials { login, authorities, identity, .. } = credentials;
    let mut properties = Vec::new();
    if let Some(authorities) = authorities {
        properties.extend([("security.protocol", "ssl"), ("ssl.ca.pem", authorities)]);
    }
    if let Some((chain, key)) = identity {
        properties.push(("security.protocol", "ssl"));
        properties.extend([("ssl.certificate.pem", &**chain), ("ssl.key.pem", key)]);
    }
    if let Some((username, password)) = login {
        // Unlike PLAIN, this mechanism never shows the password to whoever is listening.
        properties.extend([("security.protocol", "sasl_ssl"), ("sasl.mechanism", "SCRAM-SHA-512")]);
        properties.extend([("sasl.username", &**username), ("sasl.password", password)]);
    }
    properties
}

/// What to do about a complaint of librdkafka's, if it is one that waiting does not cure.
pub(super) fn remedy(code: RDKafkaErrorCode, words: &str) -> Option<&'static str> {
    match code {
        RDKafkaErrorCode::Authentication => Some(
            "the login was refused; check `username` and `password` in the Secret, and the \
             property `sasl.mechanism`",
        ),
        _ if words.contains("certificate verify failed") => Some(
            "the broker's certificate is not trusted; check `ca.crt` in the Secret, and that \
             `brokers` has the name that is in the certificate",
        ),
        _ if words.contains("SSL alert number") => Some(
            "the broker refused the job's certificate, or wants one; check `tls.crt` and \
             `tls.key` in the Secret",
        ),
        _ => None,
    }
}
