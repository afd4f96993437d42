//! Credentials, which are read only when a connection is made.

use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};

/// A Kubernetes Secret as a pod sees it: a folder with a file for each key.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Secret {
    folder: PathBuf,
}

impl Secret {
    /// The Secret whose keys are the files of `folder`.
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// The value of `key` without the mark and the line break that editors add, if there is one.
    pub fn get(&self, key: &str) -> io::Result<Option<String>> {
        let path = self.folder.join(key);
        match std::fs::read_to_string(&path) {
            Ok(value) => {
                let value = value.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
                Ok(Some(value.to_owned()))
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.folder.is_dir() => {
                Ok(None)
            }
            Err(error) => Err(self.error(format_args!("cannot be read: {error}"))),
        }
    }

    fn error(&self, problem: impl Display) -> io::Error {
        io::Error::other(format!("the Secret at {} {problem}", self.folder.display()))
    }
}

/// What a [`Secret`] holds for a connection, under the keys that Kubernetes' own types use.
#[derive(Default, PartialEq)]
pub struct Credentials {
    /// `token`.
    pub token: Option<String>,
    /// `username` and `password`.
    pub login: Option<(String, String)>,
    /// `ca.crt`, in PEM.
    pub authorities: Option<String>,
    /// `tls.crt` and `tls.key`, in PEM.
    pub identity: Option<(String, String)>,
}

impl Credentials {
    /// Reads them now, so that a Secret may be renewed. Without a Secret there are none.
    pub fn read(secret: Option<&Secret>) -> io::Result<Self> {
        let Some(secret) = secret else { return Ok(Self::default()) };
        let login = match (secret.get("username")?, secret.get("password")?) {
            (None, Some(_)) => return Err(secret.error("has `password`, but no `username`")),
            (username, password) => username.map(|name| (name, password.unwrap_or_default())),
        };
        let identity = match (secret.get("tls.crt")?, secret.get("tls.key")?) {
            (None, None) => None,
            (Some(chain), Some(key)) => Some((chain, key)),
            _ => return Err(secret.error("needs both `tls.crt` and `tls.key`, or neither")),
        };
        let (token, authorities) = (secret.get("token")?, secret.get("ca.crt")?);
        let credentials = Self { token, login, authorities, identity };
        if credentials == Self::default() {
            return Err(secret.error("has none of `username`, `token`, `ca.crt` and `tls.crt`"));
        }
        Ok(credentials)
    }

    /// The value of HTTP's header `Authorization`.
    pub fn authorization(&self) -> Option<String> {
        match (&self.token, &self.login) {
            (Some(token), _) => Some(format!("Bearer {token}")),
            (None, Some((username, password))) => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
            }
            (None, None) => None,
        }
    }
}
