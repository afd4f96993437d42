//! Compiling `.proto` text, without touching any file.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{FieldDescriptor, FileDescriptor, MessageDescriptor};
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::{Compiler, Error};

use crate::registry::{Definition, Language};
use crate::value::MAX_DEPTH;

/// What the main text is called in the compiler's messages.
const MAIN: &str = "schema";
const MAX_IMPORTS: usize = 200;

/// A compiled file and all that it imports.
#[derive(Debug, PartialEq)]
pub(super) struct Compiled {
    file: FileDescriptor,
    /// The fields of each message, kept so that values can borrow their names.
    fields: HashMap<String, Vec<FieldDescriptor>>,
}

impl Compiled {
    pub fn new(text: &str, mut imports: BTreeMap<String, String>) -> Result<Self, String> {
        if imports.len() > MAX_IMPORTS {
            return Err(format!("it has more than {MAX_IMPORTS} imports"));
        }
        imports.insert(MAIN.to_owned(), text.to_owned());
        if imports.values().any(|text| nesting(text) > MAX_DEPTH) {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        let mut compiler = Compiler::with_file_resolver(Texts(imports));
        // Only this notation of the error has its line and column.
        compiler.open_file(MAIN).map_err(|error| format!("{error:?}"))?;
        let pool = compiler.descriptor_pool();
        let fields = pool.all_messages().map(|message| {
            // The descriptor gives them by number, and users expect the order of the text.
            let numbers =
                message.descriptor_proto().field.iter().map(|field| field.number() as u32);
            let fields = numbers.filter_map(|number| message.get_field(number)).collect();
            (message.full_name().to_owned(), fields)
        });
        let fields = fields.collect();
        Ok(Self { file: pool.get_file_by_name(MAIN).expect("it was compiled"), fields })
    }

    pub fn registered(definition: &Definition) -> Result<Self, String> {
        let imports = definition.all_imports().into_iter();
        let imports = imports.map(|(name, import)| (name.to_owned(), import.text.clone()));
        Self::new(&definition.text, imports.collect())
    }

    /// What a registry is told of the texts that this was compiled from. It has the standard
    /// imports itself.
    pub fn definition(&self, text: &str, imports: &BTreeMap<String, String>) -> Definition {
        let define = |file: &FileDescriptor, text: &str, defined: &HashMap<String, Arc<_>>| {
            let own = file.dependencies().filter_map(|import| defined.get_key_value(import.name()));
            let imports = own.map(|(name, import)| (name.clone(), Arc::clone(import))).collect();
            Definition { language: Language::Protobuf, text: text.to_owned(), imports }
        };
        let mut defined = HashMap::default();
        // A pool lists each file after those that it imports.
        for file in self.file.parent_pool().files() {
            if let Some(text) = imports.get(file.name()) {
                defined.insert(file.name().to_owned(), define(&file, text, &defined).into());
            }
        }
        define(&self.file, text, &defined)
    }

    pub fn fields(&self, message: &MessageDescriptor) -> &[FieldDescriptor] {
        &self.fields[message.full_name()]
    }

    /// The messages that the main text declares, each with the indexes that lead to it.
    pub fn messages(&self) -> Vec<(Vec<i64>, MessageDescriptor)> {
        let mut all = Vec::new();
        collect_messages(self.file.messages().collect(), &[], &mut all);
        all
    }
}

/// The entries of maps are not in the text, so Confluent's Java client does not count them.
fn collect_messages(
    siblings: Vec<MessageDescriptor>,
    parent: &[i64],
    all: &mut Vec<(Vec<i64>, MessageDescriptor)>,
) {
    for (index, message) in (0..).zip(siblings.into_iter().filter(|m| !m.is_map_entry())) {
        let indexes = [parent, &[index]].concat();
        all.push((indexes.clone(), message.clone()));
        collect_messages(message.child_messages().collect(), &indexes, all);
    }
}

/// The parser recurses with no limit of its own.
fn nesting(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = depth.saturating_add_signed(isize::from(byte == b'{') - isize::from(byte == b'}'));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

struct Texts(BTreeMap<String, String>);

impl FileResolver for Texts {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        // Kafka Connect's schemas import these two, which registries leave out of references.
        let text = match name {
            _ if let Some(text) = self.0.get(name) => text,
            "confluent/meta.proto" => include_str!("meta.proto"),
            "confluent/type/decimal.proto" => include_str!("decimal.proto"),
            _ => return GoogleFileResolver::new().open_file(name),
        };
        // Confluent's Python client registers a compiled file, and some registries keep it so.
        // No text is base64, as any has a space or a semicolon.
        let Ok(compiled) = BASE64_STANDARD.decode(text) else {
            return File::from_source(name, text);
        };
        let file = FileDescriptorProto::decode(&compiled[..]).map_err(Error::new)?;
        Ok(FileDescriptorProto { name: Some(name.to_owned()), ..file }.into())
    }
}
