//! Settles the format of a source or sink.

use std::path::Path;

use millrace_crds::{self as spec, Format as Named};
use millrace_formats::{CsvOptions, Format};

use crate::error::{At, Result};

/// The format that is named, or else implied by `csv` or by the extension of `path`.
pub(super) fn choose(
    named: Option<Named>,
    csv: Option<&spec::Csv>,
    path: Option<&str>,
    at: &At,
) -> Result<Format> {
    let extension = path.and_then(|path| Path::new(path).extension()?.to_str());
    let extension = extension.unwrap_or_default().to_lowercase();
    let implied = match &*extension {
        "gz" | "zst" | "zip" | "bz2" | "parquet" | "avro" | "xlsx" if named != Some(Named::Raw) => {
            let reason = format!("`.{extension}` files are not supported; use JSON, CSV or text");
            return Err(at.key("file").key("path").error(reason));
        }
        _ if csv.is_some() => Named::Csv,
        "csv" | "tsv" => Named::Csv,
        "txt" | "log" => Named::Text,
        _ => Named::Json,
    };
    match (named.unwrap_or(implied), csv) {
        (Named::Csv, csv) => {
            let mut options = csv_options(&csv.cloned().unwrap_or_default(), &at.key("csv"))?;
            options.delimiter = options.delimiter.or((extension == "tsv").then_some(b'\t'));
            Ok(Format::Csv(options))
        }
        (_, Some(_)) => Err(at.key("csv").error("these settings need `format: csv`")),
        (Named::Json, None) => Ok(Format::Json),
        (Named::Text, None) => Ok(Format::Text),
        (Named::Raw, None) => Ok(Format::Raw),
    }
}

fn csv_options(csv: &spec::Csv, at: &At) -> Result<CsvOptions> {
    let delimiter = match csv.delimiter.as_deref().map(str::as_bytes) {
        None => None,
        Some(br"\t") => Some(b'\t'),
        Some(&[byte]) if !b"\"\r\n".contains(&byte) => Some(byte),
        Some(_) => {
            return Err(at
                .key("delimiter")
                .error("a delimiter is one ASCII character, not a quote"));
        }
    };
    Ok(CsvOptions { delimiter, header: csv.header, nulls: csv.nulls.clone() })
}
