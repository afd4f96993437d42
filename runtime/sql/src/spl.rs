//! Schemas in the notation of SPL, the language of IBM Streams: `tuple<rstring id, int64 n>`.

use arrow::datatypes::{DataType, Field};
use millrace_formats::{Rules, map_type};

use crate::error::Result;
use crate::{SqlError, TIMESTAMP, suggestion};

const MAX_DEPTH: usize = 32;

const SCALARS: &[(&str, DataType)] = &[
    ("boolean", DataType::Boolean),
    ("int8", DataType::Int8),
    ("int16", DataType::Int16),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("uint8", DataType::UInt8),
    ("uint16", DataType::UInt16),
    ("uint32", DataType::UInt32),
    ("uint64", DataType::UInt64),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    // Their point floats, so no fixed scale would keep all their digits.
    ("decimal32", DataType::Utf8),
    ("decimal64", DataType::Utf8),
    ("decimal128", DataType::Utf8),
    ("timestamp", TIMESTAMP),
    ("rstring", DataType::Utf8),
    ("ustring", DataType::Utf8),
    ("xml", DataType::Utf8),
    ("blob", DataType::Binary),
];
const OTHERS: &[&str] =
    &["complex32", "complex64", "enum", "list", "map", "optional", "set", "tuple"];

/// Whether `text` is meant to be in this notation.
pub(crate) fn is_spl(text: &str) -> bool {
    let mut reader = Reader { rest: text, depth: 0 };
    reader.word() == "tuple" && reader.consume('<')
}

/// The attributes of a tuple type.
pub(crate) fn attributes(text: &str) -> Result<Vec<(Field, Rules)>> {
    let mut reader = Reader { rest: text, depth: 0 };
    reader.word();
    let attributes = reader.attributes()?;
    if reader.rest.trim().is_empty() { Ok(attributes) } else { Err(reader.expected("the end")) }
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Reader<'a> {
    fn attributes(&mut self) -> Result<Vec<(Field, Rules)>> {
        self.list(['<', '>'], |reader| {
            let (data_type, rules) = reader.any_type()?;
            Ok((Field::new(reader.name("an attribute's name")?, data_type, true), rules))
        })
    }

    fn any_type(&mut self) -> Result<(DataType, Rules)> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(SqlError(format!("types nest more than {MAX_DEPTH} deep")));
        }
        let name = self.name("a type")?;
        let mut rules = Rules { is_required: true, ..Rules::default() };
        let data_type = self.type_called(name, &mut rules)?;
        if matches!(name, "rstring" | "list" | "set" | "map") && self.consume('[') {
            rules.max_size = Some(self.word().parse().map_err(|_| self.expected("a size"))?);
            self.expect(']')?;
        }
        self.depth -= 1;
        Ok((data_type, rules))
    }

    /// Reads what follows `name`, and adds to `rules` what the type implies.
    fn type_called(&mut self, name: &str, rules: &mut Rules) -> Result<DataType> {
        Ok(match name {
            "optional" => {
                let [(data_type, inner)] = self.arguments(name)?;
                *rules = Rules { is_required: false, ..inner };
                data_type
            }
            "list" | "set" => {
                let [(item, item_rules)] = self.arguments(name)?;
                (rules.is_set, rules.parts) = (name == "set", vec![item_rules]);
                DataType::new_list(item, true)
            }
            "map" => {
                let [(key, key_rules), (value, value_rules)] = self.arguments(name)?;
                rules.parts = vec![key_rules, value_rules];
                map_type(key, value)
            }
            "tuple" => {
                let fields: Vec<_>;
                (fields, rules.parts) = self.attributes()?.into_iter().unzip();
                DataType::Struct(fields.into())
            }
            "enum" => {
                rules.members = self.list(['{', '}'], |r| r.name("a member").map(String::from))?;
                DataType::Utf8
            }
            "complex32" | "complex64" => {
                let float = if name == "complex32" { DataType::Float32 } else { DataType::Float64 };
                rules.parts = vec![rules.clone(); 2];
                let parts = ["real", "imag"].map(|part| Field::new(part, float.clone(), true));
                DataType::Struct(Vec::from(parts).into())
            }
            "xml" if self.consume('<') => {
                let reason = "XML is not checked against a schema; write plain `xml`";
                return Err(SqlError(reason.to_owned()));
            }
            _ => {
                rules.is_number = name.starts_with("decimal");
                scalar(name)?
            }
        })
    }

    fn arguments<const N: usize>(&mut self, name: &str) -> Result<[(DataType, Rules); N]> {
        let wanted = if N == 1 { "one type" } else { "two types" };
        let arguments = self.list(['<', '>'], Self::any_type)?;
        arguments.try_into().map_err(|_| SqlError(format!("`{name}<...>` takes {wanted}")))
    }

    fn list<T>(
        &mut self,
        [open, close]: [char; 2],
        item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = vec![item(self)?];
        while self.consume(',') {
            items.push(item(self)?);
        }
        self.expect(close).map(|()| items)
    }

    fn name(&mut self, what: &str) -> Result<&'a str> {
        Some(self.word()).filter(|word| !word.is_empty()).ok_or_else(|| self.expected(what))
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        self.rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        &text[..text.len() - self.rest.len()]
    }

    fn consume(&mut self, symbol: char) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<()> {
        if self.consume(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> SqlError {
        let place = match self.rest.trim().chars().take(24).collect::<String>() {
            next if next.is_empty() => "at the end".to_owned(),
            next => format!("before `{next}`"),
        };
        SqlError(format!("this is not a valid SPL type: expected {what} {place}"))
    }
}

fn scalar(name: &str) -> Result<DataType> {
    let found = SCALARS.iter().find(|(known, _)| *known == name);
    found.map(|(_, data_type)| data_type.clone()).ok_or_else(|| {
        let known = SCALARS.iter().map(|(known, _)| known).chain(OTHERS).copied();
        SqlError(format!(
            "`{name}` is not an SPL type, which stands before its attribute's name{}",
            suggestion(name, known)
        ))
    })
}
