//! A source's `metadata`, and the format of its keys.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use millrace_connectors::Metadata;
use millrace_crds::Format as Named;
use millrace_formats::{Decoding, Format};
use millrace_sql::{parse_schema, suggestion};

use super::{Connector, Declared};
use crate::draft::Names;
use crate::error::{At, Result};
use crate::steps::format::{self, Stated};

/// The hidden column by which a node asks a source for its tombstones. No user can name it.
pub(in crate::steps) const TOMBSTONE: &str = "\0tombstone";

const SPELLINGS: [(&str, Metadata); 9] = [
    ("topic", Metadata::Topic),
    ("key", Metadata::Key),
    ("headers", Metadata::Headers),
    ("partition", Metadata::Partition),
    ("offset", Metadata::Offset),
    ("timestamp", Metadata::Timestamp),
    ("payload", Metadata::Payload),
    ("tombstone", Metadata::Tombstone),
    ("file", Metadata::File),
];

/// The columns that `metadata` adds.
pub(super) struct MetadataColumns {
    columns: Vec<(Field, Metadata)>,
    /// Present if a column is a field of the key.
    keys: Option<Decoding>,
    /// What fills [`TOMBSTONE`].
    hidden: Metadata,
}

/// Those of them that a job uses.
pub(super) struct UsedMetadata {
    pub fields: Vec<Field>,
    pub metadata: Vec<Metadata>,
    pub keys: Option<Decoding>,
}

impl MetadataColumns {
    pub fn new(declared: &Declared, connector: &Connector) -> Result<Self> {
        let keys = Keys::new(declared, connector)?;
        let column = |(name, asked): (&String, &String)| {
            let at = declared.at.key("metadata").key(name);
            if connector.decoded.column_with_name(name).is_some() {
                return Err(at.error("the records have this column too; leave it out of `schema`"));
            }
            let metadata = match asked.split_once('.') {
                Some(("key", field)) => {
                    offered("key", connector, &at).and_then(|_| keys.field(field, &at))?
                }
                _ => match offered(asked, connector, &at)? {
                    Metadata::Key if !keys.is_text() => Metadata::KeyBytes,
                    metadata => metadata,
                },
            };
            Ok((Field::new(name, metadata.data_type(&keys.schema), true), metadata))
        };
        let columns: Vec<_> = declared.source.metadata.iter().map(column).collect::<Result<_>>()?;
        let has_fields = columns.iter().any(|(_, it)| matches!(it, Metadata::KeyField(_)));
        let keys = has_fields.then(|| keys.decoding(declared.at)).transpose()?;
        let hidden = match connector.offers.contains(&Metadata::Tombstone) {
            true => Metadata::Tombstone,
            false => Metadata::NoTombstone,
        };
        Ok(Self { columns, keys, hidden })
    }

    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.columns.iter().map(|(field, _)| field.clone())
    }

    /// A column for `tombstone` stays even if nothing reads it, since it decides which rows exist.
    pub fn used(&self, names: &Names) -> UsedMetadata {
        let hidden = Field::new(TOMBSTONE, self.hidden.data_type(&Schema::empty()), true);
        let hidden = names.contains(TOMBSTONE).then_some((hidden, self.hidden));
        let used = self.columns.iter().filter(|(field, metadata)| {
            names.contains(field.name()) || *metadata == Metadata::Tombstone
        });
        let (fields, metadata): (_, Vec<_>) = used.cloned().chain(hidden).unzip();
        let has_fields = metadata.iter().any(|it| matches!(it, Metadata::KeyField(_)));
        UsedMetadata { fields, metadata, keys: self.keys.clone().filter(|_| has_fields) }
    }
}

fn offered(asked: &str, connector: &Connector, at: &At) -> Result<Metadata> {
    let offers = || SPELLINGS.iter().filter(|(_, metadata)| connector.offers.contains(metadata));
    let found = offers().find(|(spelling, _)| *spelling == asked);
    found.map(|(_, metadata)| *metadata).ok_or_else(|| {
        let hint = suggestion(asked, offers().map(|(spelling, _)| *spelling));
        at.error(format!("`{}` offers no `{asked}`{hint}", connector.name))
    })
}

/// How a source's keys are written.
struct Keys {
    format: Format,
    schema: Schema,
}

impl Keys {
    fn new(declared: &Declared, connector: &Connector) -> Result<Self> {
        let Declared { source, at, site } = declared;
        let named = match (source.key_format, &source.key_schema) {
            (None, None) => return Ok(Self { format: Format::Text, schema: Schema::empty() }),
            (named, _) => named.unwrap_or(Named::Json),
        };
        let at = at.key(if source.key_schema.is_some() { "keySchema" } else { "keyFormat" });
        offered("key", connector, &at)?;
        let schema = source.key_schema.as_ref().map(|text| at.check(parse_schema(text)));
        let stated = Stated::of_source(source).for_keys(named);
        let (format, schema) =
            format::reading(site, &stated, schema.transpose()?, None, declared.at)
                .map_err(|error| at.error(reworded_for_keys(&error.message)))?;
        Ok(Self { format, schema })
    }

    fn is_text(&self) -> bool {
        matches!(self.format, Format::Json | Format::Csv(_) | Format::Text)
    }

    fn field(&self, name: &str, at: &At) -> Result<Metadata> {
        if self.schema.fields().is_empty() {
            return Err(at.error("say which fields keys have, as in `keySchema: id bigint`"));
        }
        self.schema.index_of(name).map(Metadata::KeyField).map_err(|_| {
            let hint = suggestion(name, self.schema.fields().iter().map(|it| it.name().as_str()));
            at.error(format!("keys have no field `{name}`{hint}"))
        })
    }

    fn decoding(self, at: &At) -> Result<Decoding> {
        let all = Vec::from_iter(0..self.schema.fields().len());
        at.key("keySchema").check(Decoding::new(self.format, Arc::new(self.schema), &all))
    }
}

/// A format's complaint names the settings of values.
fn reworded_for_keys(message: &str) -> String {
    message.replace("`schema", "`keySchema").replace("`format", "`keyFormat")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hidden_column_comes_last_and_only_on_demand() {
        let column = |name, metadata: Metadata| {
            (Field::new(name, metadata.data_type(&Schema::empty()), true), metadata)
        };
        let columns = vec![column("t", Metadata::Topic), column("o", Metadata::Offset)];
        let all = MetadataColumns { columns, keys: None, hidden: Metadata::Tombstone };
        assert_eq!(all.used(&["o".into()].into()).metadata, [Metadata::Offset]);

        let used = all.used(&["o".into(), TOMBSTONE.into()].into());
        assert_eq!(used.metadata, [Metadata::Offset, Metadata::Tombstone]);
        assert_eq!(used.fields[1].name(), TOMBSTONE);
    }
}
