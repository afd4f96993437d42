//! The settings of Avro, Protobuf and Parquet, which depend on where the records are.

use millrace_crds::{self as spec, Format as Named};
use millrace_formats::{AvroSchema, Format, ProtoSchema, Registry};
use serde_json::Value;

use super::Stated;
use crate::error::{At, Result};
use crate::steps::Site;

/// What a format is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage<'a> {
    Files(&'a str),
    ReadMessages,
    WriteMessages { topic: Option<&'a str> },
    Print,
}

pub(super) fn format(
    site: &Site,
    stated: &Stated,
    named: Named,
    usage: Usage,
    at: &At,
) -> Result<Format> {
    let format_at = at.key(if stated.is_for_keys { "keyFormat" } else { "format" });
    match (named, usage) {
        (_, Usage::Print) => {
            return Err(format_at.error("`print` cannot show this format; use a `file` sink"));
        }
        (Named::Parquet, Usage::Files(_)) => return Ok(Format::Parquet),
        (Named::Parquet, _) => return Err(format_at.error("only files can be Parquet")),
        _ => {}
    }

    let registries = [
        ("avro", stated.avro.and_then(|avro| avro.registry.as_ref())),
        ("protobuf", stated.protobuf.and_then(|protobuf| protobuf.registry.as_ref())),
    ];
    let registry = registries.into_iter().find_map(|(key, settings)| {
        Some(registry(site, settings?, usage, &at.key(key).key("registry")))
    });
    let registry = registry.transpose()?;
    let is_avro = named == Named::Avro;
    if stated.is_for_keys {
        let lacking = "keys in this format take their schemas from the `registry` of the values";
        let registry = Some(registry.ok_or_else(|| format_at.error(lacking))?);
        return Ok(if is_avro {
            Format::Avro { schema: None, registry }
        } else {
            Format::Protobuf { schema: None, registry }
        });
    }

    if is_avro {
        let given = stated.avro.and_then(|avro| avro.schema.as_ref());
        let schema = given.map(|schema| avro_schema(&schema.0, &at.key("avro"))).transpose()?;
        if usage == Usage::ReadMessages && schema.is_none() && registry.is_none() {
            return Err(format_at.error("messages need `avro.schema` or `avro.registry`"));
        }
        Ok(Format::Avro { schema, registry })
    } else {
        let schema =
            proto_schema(&stated.protobuf.cloned().unwrap_or_default(), &at.key("protobuf"))?;
        if schema.is_none() && registry.is_none() {
            return Err(format_at.error("give the text of the `.proto` file as `protobuf.schema`"));
        }
        Ok(Format::Protobuf { schema, registry })
    }
}

fn avro_schema(schema: &Value, at: &At) -> Result<AvroSchema> {
    let at = at.key("schema");
    at.check(match schema {
        Value::String(text) if text.trim_start().starts_with(['{', '[', '"']) => {
            AvroSchema::parse(text)
        }
        Value::String(name) if name.ends_with(".avsc") => return Err(at.error(NOT_A_FILE)),
        yaml => AvroSchema::parse(&yaml.to_string()),
    })
}

const NOT_A_FILE: &str = "give the schema itself, not the name of its file";

fn proto_schema(settings: &spec::Protobuf, at: &At) -> Result<Option<ProtoSchema>> {
    let spec::Protobuf { schema, message, imports, .. } = settings;
    match schema {
        Some(name) if name.ends_with(".proto") => Err(at.key("schema").error(NOT_A_FILE)),
        Some(text) => at.check(ProtoSchema::parse(text, imports, message.as_deref())).map(Some),
        None if message.is_some() || !imports.is_empty() => {
            Err(at.error("`message` and `imports` need `schema`"))
        }
        None => Ok(None),
    }
}

fn registry(site: &Site, settings: &spec::Registry, usage: Usage, at: &At) -> Result<Registry> {
    let url = site.bindings.text(&settings.url, &at.key("url"))?;
    let secret = site.secret(settings.secret_ref.as_ref(), at)?;
    let registry = at.key("url").check(Registry::new(&url, secret))?;
    let subject =
        settings.subject.as_ref().map(|name| site.bindings.text(name, &at.key("subject")));
    match (usage, subject.transpose()?) {
        (Usage::Files(_) | Usage::Print, _) => {
            Err(at.error("only messages use a registry; remove it"))
        }
        (Usage::ReadMessages, None) => Ok(registry),
        (Usage::ReadMessages, Some(_)) => {
            Err(at.key("subject").error("each message names its own schema; remove this"))
        }
        (Usage::WriteMessages { .. }, Some(subject)) if matches!(&*subject, "" | "." | "..") => {
            Err(at.key("subject").error("this must be the name of a subject"))
        }
        (Usage::WriteMessages { .. }, Some(subject)) => Ok(registry.with_subject(subject)),
        (Usage::WriteMessages { topic: Some(topic) }, None) => {
            Ok(registry.with_subject(format!("{topic}-value")))
        }
        (Usage::WriteMessages { topic: None }, None) => {
            Err(at.error("there is no one topic to name the subject after; set `subject`"))
        }
    }
}
