//! Avro schemas, and their JSON notation.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use crate::value::NANOS_PER_SECOND;

/// A schema whose records stand in a list of their own, so that they can refer to themselves.
#[derive(Debug, PartialEq)]
pub(super) struct Schema {
    pub root: Type,
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// Of the given size, if it is `fixed`.
    Bytes(Option<usize>),
    Decimal {
        size: Option<usize>,
        precision: u8,
        scale: i8,
    },
    Date,
    Timestamp {
        nanos_per_tick: i128,
    },
    Enum {
        symbols: Arc<[String]>,
        default: Option<String>,
    },
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    /// An index into [`Schema::records`].
    Record(usize),
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Record {
    pub fields: Vec<Field>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub kind: Type,
    pub default: Option<Json>,
}

impl Type {
    /// The type itself, or the only one that a union has besides null.
    pub fn without_null(&self) -> &Self {
        match self {
            Self::Union(branches) => match &branches[..] {
                [only] | [Self::Null, only] | [only, Self::Null] => only,
                _ => self,
            },
            _ => self,
        }
    }

    pub fn is_nullable(&self) -> bool {
        self.branches().contains(&Self::Null)
    }

    /// The branches of a union, or else the type itself.
    pub fn branches(&self) -> &[Self] {
        if let Self::Union(branches) = self { branches } else { std::slice::from_ref(self) }
    }
}

impl Schema {
    /// Parses `text`, which may use the names that `references` define, each after its own.
    pub fn parse<'a>(
        text: &'a str,
        references: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, String> {
        let mut parser = Parser::default();
        let mut root = Type::Null;
        for text in references.into_iter().chain([text]) {
            let json =
                serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
            root = parser.parse(&json, "")?;
        }
        Ok(Self { root, records: parser.records })
    }

    /// The fields, if this is the schema of one kind of record.
    pub fn fields(&self) -> Option<&[Field]> {
        let Type::Record(index) = self.root.without_null() else { return None };
        Some(&self.records[*index].fields)
    }
}

type Object = Map<String, Json>;

#[derive(Default)]
struct Parser {
    named: HashMap<String, Type>,
    records: Vec<Record>,
}

impl Parser {
    fn parse(&mut self, json: &Json, namespace: &str) -> Result<Type, String> {
        match json {
            Json::String(name) => self.look_up(name, namespace),
            Json::Array(branches) => {
                let branches =
                    branches.iter().map(|branch| match self.parse(branch, namespace)? {
                        Type::Union(_) => Err("a union cannot hold a union".to_owned()),
                        branch => Ok(branch),
                    });
                branches.collect::<Result<_, _>>().map(Type::Union)
            }
            Json::Object(object) => Ok(with_logical_type(self.complex(object, namespace)?, object)),
            other => Err(format!("`{other}` is not a type; names of types go in quotes")),
        }
    }

    fn look_up(&self, name: &str, namespace: &str) -> Result<Type, String> {
        Ok(match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes(None),
            _ => (self.named.get(&full_name(name, namespace)).or(self.named.get(name)).cloned())
                .ok_or_else(|| format!("the type `{name}` is not defined"))?,
        })
    }

    fn complex(&mut self, object: &Object, namespace: &str) -> Result<Type, String> {
        let kind = required(object, "type", Some)?;
        let mut inner = |key| self.parse(required(object, key, Some)?, namespace).map(Box::new);
        let defined = match kind.as_str() {
            Some("array") => return inner("items").map(Type::Array),
            Some("map") => return inner("values").map(Type::Map),
            Some("record" | "error") => return self.record(object, namespace),
            Some("enum") => Type::Enum {
                symbols: required(object, "symbols", strings)?.into(),
                default: object.get("default").and_then(Json::as_str).map(String::from),
            },
            Some("fixed") => {
                let size = required(object, "size", |size| size.as_u64()?.try_into().ok())?;
                with_logical_type(Type::Bytes(Some(size)), object)
            }
            _ => return self.parse(kind, namespace),
        };
        self.define(object, namespace, defined.clone())?;
        Ok(defined)
    }

    fn record(&mut self, object: &Object, namespace: &str) -> Result<Type, String> {
        let index = self.records.len();
        self.records.push(Record::default());
        let name = self.define(object, namespace, Type::Record(index))?;
        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        for field in required(object, "fields", Json::as_array)? {
            let field = field.as_object().ok_or_else(|| format!("`{field}` is not a field"))?;
            let name = required(field, "name", Json::as_str)?.to_owned();
            let kind = required(field, "type", Some).and_then(|kind| self.parse(kind, namespace));
            let kind = kind.map_err(|reason| format!("field `{name}`: {reason}"))?;
            let aliases = field.get("aliases").and_then(strings).unwrap_or_default();
            let default = field.get("default").cloned();
            self.records[index].fields.push(Field { name, aliases, kind, default });
        }
        Ok(Type::Record(index))
    }

    /// Files a named type, and gives its full name.
    fn define(&mut self, object: &Object, namespace: &str, kind: Type) -> Result<String, String> {
        let namespace = object.get("namespace").and_then(Json::as_str).unwrap_or(namespace);
        let name = full_name(required(object, "name", Json::as_str)?, namespace);
        self.named.insert(name.clone(), kind);
        Ok(name)
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if namespace.is_empty() || name.contains('.') {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

fn required<'a, T>(
    object: &'a Object,
    key: &str,
    read: impl FnOnce(&'a Json) -> Option<T>,
) -> Result<T, String> {
    object.get(key).and_then(read).ok_or_else(|| format!("`{key}` is missing or malformed"))
}

fn strings(json: &Json) -> Option<Vec<String>> {
    json.as_array()?.iter().map(|item| item.as_str().map(String::from)).collect()
}

/// Avro asks that a logical type that is unknown or malformed be ignored.
fn with_logical_type(plain: Type, object: &Object) -> Type {
    let logical = object.get("logicalType").and_then(Json::as_str).unwrap_or_default();
    let number = |key| object.get(key).and_then(Json::as_u64);
    let timestamp =
        |per_second: i128| Type::Timestamp { nanos_per_tick: NANOS_PER_SECOND / per_second };
    match (&plain, logical.trim_start_matches("local-")) {
        (Type::Int, "date") => Type::Date,
        (Type::Long, "timestamp-millis") => timestamp(1_000),
        (Type::Long, "timestamp-micros") => timestamp(1_000_000),
        (Type::Long, "timestamp-nanos") => timestamp(1_000_000_000),
        (&Type::Bytes(size), "decimal") => {
            match (number("precision"), number("scale").unwrap_or(0)) {
                // Wider decimals are carried as far as their values allow.
                (Some(precision @ 1..), scale @ ..=38) if scale <= precision => {
                    Type::Decimal { size, precision: precision.min(38) as u8, scale: scale as i8 }
                }
                _ => plain,
            }
        }
        _ => plain,
    }
}
