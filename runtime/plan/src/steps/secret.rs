//! The Secrets that connectors name.

use millrace_crds::SecretRef;
use millrace_formats::Secret;

use super::Site;
use crate::error::{At, Result};

impl Site<'_> {
    /// The Secret that `at.secretRef` names, if it names one. Nothing is read yet, but asking is
    /// what makes the job's pods mount it.
    pub(super) fn secret(&self, reference: Option<&SecretRef>, at: &At) -> Result<Option<Secret>> {
        let Some(SecretRef { name }) = reference else { return Ok(None) };
        let at = at.key("secretRef");
        let name = self.bindings.text(name, &at.key("name"))?;
        self.bindings.secrets.note(&name, &at).map(Some)
    }
}
