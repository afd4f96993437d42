//! The schemas with which the messages of a source were written.

use foldhash::{HashMap, HashSet};

use super::client::Client;
use super::{Definition, Language, MAGIC, Registry};
use crate::value::Misfit;
use crate::{FormatError, Records};

/// Fetches each schema once, and keeps it as an `S`.
pub(crate) struct Writers<S> {
    registry: Registry,
    language: Language,
    compile: fn(&Definition) -> Result<S, String>,
    /// A schema never changes, so one that cannot be used is kept too, as the reason why not.
    known: HashMap<u32, Result<S, String>>,
}

impl<S> Writers<S> {
    pub fn new(
        registry: &Registry,
        language: Language,
        compile: fn(&Definition) -> Result<S, String>,
    ) -> Self {
        Self { registry: registry.clone(), language, compile, known: HashMap::default() }
    }

    /// Fetches the schemas that `messages` name, before any is decoded, so that the registry's
    /// troubles are never taken for theirs.
    pub fn fetch_for(&mut self, messages: &Records) -> Result<(), FormatError> {
        let ids = messages.iter().filter_map(split).map(|(id, _)| id);
        let new = HashSet::from_iter(ids.filter(|id| !self.known.contains_key(id)));
        if new.is_empty() {
            return Ok(());
        }
        // This is rare, and a new client has the Secret's latest credentials.
        let client = Client::connect(&self.registry)?;
        for id in new {
            if let Some(definition) = client.fetch(id)? {
                let schema = match definition.language {
                    language if language == self.language => (self.compile)(&definition),
                    other => Err(format!("it is for {other:?}, not for {:?}", self.language)),
                };
                self.known.insert(id, schema);
            }
        }
        Ok(())
    }

    /// The schema of a message, and what follows its header.
    pub fn open<'a>(&self, message: &'a [u8]) -> Result<(&S, &'a [u8]), Misfit> {
        let (id, body) = split(message)
            .ok_or_else(|| Misfit::new("the message does not start with the id of a schema"))?;
        match self.known.get(&id) {
            Some(Ok(schema)) => Ok((schema, body)),
            Some(Err(reason)) => Err(Misfit::new(format!("schema {id} cannot be used: {reason}"))),
            None => Err(Misfit::new(format!("the registry has no schema with the id {id}"))),
        }
    }
}

/// Ids are signed in the registry, which would not even parse one that has the top bit set.
fn split(message: &[u8]) -> Option<(u32, &[u8])> {
    let (id, body) = message.strip_prefix(&[MAGIC])?.split_first_chunk()?;
    Some((i32::from_be_bytes(*id).try_into().ok()?, body))
}
