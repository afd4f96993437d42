//! Settles the format of a source or sink.

use std::path::Path;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use millrace_crds::{self as spec, Format as Named};
use millrace_formats::{CsvOptions, Encoding, Format, whole_record_schema};

use super::Site;
use crate::error::{At, Result};

/// What a source or sink says of its format.
#[derive(Clone, Copy, Default)]
pub(super) struct Stated<'a> {
    pub format: Option<Named>,
    pub csv: Option<&'a spec::Csv>,
    pub avro: Option<&'a spec::Avro>,
    pub protobuf: Option<&'a spec::Protobuf>,
}

impl<'a> Stated<'a> {
    pub fn of_source(source: &'a spec::Source) -> Self {
        let spec::Source { format, csv, avro, protobuf, .. } = source;
        Self {
            format: *format,
            csv: csv.as_ref(),
            avro: avro.as_ref(),
            protobuf: protobuf.as_ref(),
        }
    }

    pub fn of_sink(sink: &'a spec::Sink) -> Self {
        let spec::Sink { format, csv, avro, protobuf, .. } = sink;
        Self {
            format: *format,
            csv: csv.as_ref(),
            avro: avro.as_ref(),
            protobuf: protobuf.as_ref(),
        }
    }

    /// The settings for the keys of messages whose values have these.
    pub fn for_keys(self, format: Named) -> Self {
        Self { format: Some(format), ..Self::default() }
    }
}

/// Where a sink's records go, as far as their format cares.
#[derive(Clone, Copy)]
pub(super) enum Destination<'a> {
    Files(&'a str),
    /// Messages, with their topic if all have the same.
    Messages(Option<&'a str>),
}

/// The format of a source's records, which are in files if they have a `path`, and their columns.
pub(super) fn reading(
    site: &Site,
    stated: &Stated,
    declared: Option<Schema>,
    path: Option<&str>,
    at: &At,
) -> Result<(Format, Schema)> {
    let format = choose(stated, path, at)?;
    let only = |name, data_type| Some(Schema::new(vec![Field::new(name, data_type, true)]));
    let fixed = match format {
        Format::Text => only("line", DataType::Utf8),
        Format::Raw => only("payload", DataType::Binary),
        Format::Json if declared.is_none() => Some(whole_record_schema()),
        Format::Json | Format::Csv(_) => None,
    };
    match (fixed, declared) {
        (Some(fixed), Some(declared)) if fixed != declared => Err(at.key("schema").error(format!(
            "this format has just the column `{}`; remove `schema`, or set `format` to \
                     `json` or `csv`",
            fixed.field(0).name()
        ))),
        (Some(schema), _) | (None, Some(schema)) => Ok((format, schema)),
        (None, None) => Err(at.error(
            "say which columns the records have, as in `schema: id string, price double`, or \
                 read them whole with `format: text` or `format: raw`",
        )),
    }
}

/// How a sink writes rows of `columns`.
pub(super) fn writing(
    site: &Site,
    sink: &spec::Sink,
    columns: SchemaRef,
    destination: Destination,
    at: &At,
) -> Result<Encoding> {
    let path = match destination {
        Destination::Files(path) => Some(path),
        Destination::Messages(_) => None,
    };
    let format = choose(&Stated::of_sink(sink), path, at)?;
    let encoding = if sink.value.is_some() { Encoding::value } else { Encoding::rows };
    at.key("format").check(encoding(format, columns))
}

/// The format that is named, or else implied by `csv` or by the extension of `path`.
fn choose(stated: &Stated, path: Option<&str>, at: &At) -> Result<Format> {
    let (named, csv) = (stated.format, stated.csv);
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
