//! The sink `file`.

use millrace_connectors::FileSink;
use millrace_crds as spec;
use millrace_formats::{Compression, Encoding};

use super::Site;
use super::format::Destination;
use crate::error::{At, Result};

pub(super) fn connector(
    site: &Site,
    file: &spec::FileSink,
    encoding: impl FnOnce(Destination) -> Result<Encoding>,
    at: &At,
) -> Result<FileSink> {
    let path = site.bindings.text(&file.path, &at.key("path"))?;
    if path.is_empty() || path.contains("://") {
        return Err(at.key("path").error("this must be the path of a directory"));
    }
    let compression = match file.compression {
        Some(spec::FileCompression::Gzip) => Some(Compression::Gzip),
        Some(spec::FileCompression::Zstd) => Some(Compression::Zstd),
        None => Compression::of(path.as_ref()),
    };
    Ok(FileSink::new(site.base.join(&path), encoding(Destination::Files(&path))?, compression))
}
