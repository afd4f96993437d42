//! The source `file`.

use std::sync::Arc;

use millrace_connectors::FileSource;
use millrace_crds as spec;

use super::{Connector, Declared};
use crate::error::{At, Result};

pub(super) fn connector(
    declared: &Declared,
    file: &spec::FileSource,
    at: &At,
) -> Result<Connector> {
    let path = declared.site.bindings.text(&file.path, &at.key("path"))?;
    let (format, decoded) = declared.format(Some(&path))?;
    let (base, at) = (declared.site.base.to_owned(), at.clone());
    Ok(Connector {
        name: "file",
        format,
        decoded,
        offers: FileSource::METADATA,
        open: Box::new(move |shape| {
            Ok(Arc::new(at.check_settings(FileSource::new(&base, &path, shape))?))
        }),
    })
}
