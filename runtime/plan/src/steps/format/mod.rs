//! Settles the format of a source or sink.

mod binary;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use millrace_crds::{self as spec, Format as Named};
use millrace_formats::{CsvOptions, Encoding, Format, extension, whole_record_schema};

use self::binary::Usage;
use super::Site;
use crate::error::{At, Result};

/// What a source or sink says of its format.
#[derive(Clone, Copy, Default)]
pub(super) struct Stated<'a> {
    pub format: Option<Named>,
    pub csv: Option<&'a spec::Csv>,
    pub avro: Option<&'a spec::Avro>,
    pub protobuf: Option<&'a spec::Protobuf>,
    /// Keys share the registry of their values, and none of their other settings.
    is_for_keys: bool,
}

impl<'a> Stated<'a> {
    pub fn of_source(source: &'a spec::Source) -> Self {
        let spec::Source { format, csv, avro, protobuf, .. } = source;
        Self {
            format: *format,
            csv: csv.as_ref(),
            avro: avro.as_ref(),
            protobuf: protobuf.as_ref(),
            is_for_keys: false,
        }
    }

    pub fn of_sink(sink: &'a spec::Sink) -> Self {
        let spec::Sink { format, csv, avro, protobuf, .. } = sink;
        Self {
            format: *format,
            csv: csv.as_ref(),
            avro: avro.as_ref(),
            protobuf: protobuf.as_ref(),
            is_for_keys: false,
        }
    }

    /// The settings for the keys of messages whose values have these.
    pub fn for_keys(self, format: Named) -> Self {
        Self { format: Some(format), csv: None, is_for_keys: true, ..self }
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
    let format = choose(site, stated, path.map_or(Usage::ReadMessages, Usage::Files), at)?;
    let declared = declared.or_else(|| format.columns());
    let only = |name, data_type| Some(Schema::new(vec![Field::new(name, data_type, true)]));
    let fixed = match format {
        Format::Text => only("line", DataType::Utf8),
        Format::Raw => only("payload", DataType::Binary),
        Format::Json if declared.is_none() => Some(whole_record_schema()),
        _ => None,
    };
    match (fixed, declared) {
        (Some(fixed), Some(declared)) if fixed != declared => Err(at.key("schema").error(format!(
            "this format has just the column `{}`; remove `schema`, or set `format` to \
                     `json` or `csv`",
            fixed.field(0).name()
        ))),
        (Some(schema), _) | (None, Some(schema)) => Ok((format, schema)),
        (None, None) if !format.is_plain() => {
            Err(at.error("say which columns to read, as in `schema: id string, price double`"))
        }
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
    let usage = match destination {
        Destination::Files(path) => Usage::Files(path),
        Destination::Messages(_) if sink.print.is_some() => Usage::Print,
        Destination::Messages(topic) => Usage::WriteMessages { topic },
    };
    let format = choose(site, &Stated::of_sink(sink), usage, at)?;
    let encoding = if sink.value.is_some() { Encoding::value } else { Encoding::rows };
    at.key("format").check(encoding(format, columns))
}

/// The format that is named, or else implied by its settings or by the extension of a path.
fn choose(site: &Site, stated: &Stated, usage: Usage, at: &At) -> Result<Format> {
    let extension =
        if let Usage::Files(path) = usage { extension(path.as_ref()) } else { String::new() };
    let by_extension = Format::of_extension(&extension);
    let settings = [
        ("csv", Named::Csv, stated.csv.is_some()),
        ("avro", Named::Avro, stated.avro.is_some()),
        ("protobuf", Named::Protobuf, stated.protobuf.is_some()),
    ];
    let mut given = settings.iter().filter(|(.., is_given)| *is_given && !stated.is_for_keys);
    let implied = match &*extension {
        "zip" | "bz2" | "xz" | "lz4" | "tar" | "tgz" | "xlsx"
            if stated.format != Some(Named::Raw) =>
        {
            let reason =
                format!("`.{extension}` files are not supported; use plain files, gzip or zstd");
            return Err(at.key("file").key("path").error(reason));
        }
        _ if let Some((_, named, _)) = given.clone().next() => *named,
        _ => match by_extension {
            Format::Json => Named::Json,
            Format::Csv(_) => Named::Csv,
            Format::Text => Named::Text,
            Format::Raw => Named::Raw,
            Format::Avro { .. } => Named::Avro,
            Format::Protobuf { .. } => Named::Protobuf,
            Format::Parquet => Named::Parquet,
        },
    };
    let named = stated.format.unwrap_or(implied);
    if let Some((key, ..)) = given.find(|(_, owner, _)| *owner != named) {
        return Err(at.key(key).error(format!("these settings need `format: {key}`")));
    }
    match named {
        Named::Json => Ok(Format::Json),
        Named::Text => Ok(Format::Text),
        Named::Raw => Ok(Format::Raw),
        Named::Csv => {
            let mut options =
                csv_options(&stated.csv.cloned().unwrap_or_default(), &at.key("csv"))?;
            if let Format::Csv(implied) = by_extension {
                options.delimiter = options.delimiter.or(implied.delimiter);
            }
            Ok(Format::Csv(options))
        }
        Named::Avro | Named::Protobuf | Named::Parquet => {
            binary::format(site, stated, named, usage, at)
        }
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
