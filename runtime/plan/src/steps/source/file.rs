//! The source `file`.

use std::sync::Arc;
use std::time::Duration;

use millrace_connectors::{FileSource, Metadata};
use millrace_crds as spec;
use millrace_formats::Format;

use super::{Connector, Declared};
use crate::error::{At, Result};

const DEFAULT_SETTLE: Duration = Duration::from_secs(1);

pub(super) fn connector(
    declared: &Declared,
    file: &spec::FileSource,
    at: &At,
) -> Result<Connector> {
    let path = declared.site.bindings.text(&file.path, &at.key("path"))?;
    let (format, decoded) = declared.format(Some(&path))?;
    let settle = match (file.watch.unwrap_or(false), &file.settle) {
        (true, Some(span)) => Some(declared.site.bindings.span(span, &at.key("settle"))?),
        (true, None) => Some(DEFAULT_SETTLE),
        (false, Some(_)) => return Err(at.key("settle").error("this needs `watch: true`")),
        (false, None) => None,
    };
    let is_format_open = declared.source.format.is_none() && format == Format::Json;
    let (base, at) = (declared.site.base.to_owned(), at.clone());
    Ok(Connector {
        // The two keep their positions in different ways.
        name: if settle.is_some() { "file.watch" } else { "file" },
        offers: if format == Format::Parquet { &[Metadata::File] } else { FileSource::METADATA },
        format,
        decoded,
        open: Box::new(move |mut shape| {
            if is_format_open {
                shape.decoding = shape.decoding.by_extension();
            }
            let source = at.check_settings(FileSource::new(&base, &path, shape))?;
            Ok(match settle {
                Some(settle) => Arc::new(source.watched(settle)),
                None => Arc::new(source),
            })
        }),
    })
}
