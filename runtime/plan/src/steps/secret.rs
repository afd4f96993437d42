//! The Secrets that connectors name.

use millrace_crds::SecretRef;
use millrace_formats::Secret;

use super::Site;
use crate::error::{At, Result};

impl Site<'_> {
    /// The Secret that `at.secretRef` names, if it names one. Nothing is read yet.
    pub(super) fn secret(&self, reference: Option<&SecretRef>, at: &At) -> Result<Option<Secret>> {
        let Some(SecretRef { name }) = reference else { return Ok(None) };
        let name = self.bindings.text(name, &at.key("secretRef").key("name"))?;
        Ok(Some(Secret::in_folder(self.base.join("secrets").join(name))))
    }
}
