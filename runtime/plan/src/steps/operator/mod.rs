//! The operation `operator`. An operator is one function here, and one line in [`REGISTRY`].

mod blueprint;
mod controlled;
mod rendezvous;
mod room;

use std::collections::BTreeSet;

use millrace_crds as spec;
use millrace_sql::{Expression, Scope, SqlError, suggestion, type_name};
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::blueprint::Blueprint;
use super::stream::Stream;
use super::{Site, routing};
use crate::document::decode;
use crate::error::{At, Result};
use crate::steps::deadlock;

type Designer = fn(&Call) -> Result<Blueprint>;

const REGISTRY: [(&str, Designer); 5] = [
    ("barrier", rendezvous::barrier),
    ("dynamicFilter", controlled::dynamic_filter),
    ("gate", controlled::gate),
    ("pair", rendezvous::pair),
    ("switch", controlled::switch),
];

pub(super) fn add(site: &mut Site, operator: &spec::Operator, at: &At) -> Result<()> {
    let name = &*operator.name;
    let (_, design) = REGISTRY.iter().find(|(known, _)| *known == name).ok_or_else(|| {
        let hint = suggestion(name, REGISTRY.map(|(known, _)| known));
        at.key("name").error(format!("there is no operator `{name}`{hint}"))
    })?;
    if routing::is_asked(site) {
        let reason = "an operator decides itself which channel a row needs; remove `routing`";
        return Err(site.at.key("routing").error(reason));
    }
    design(&Call { site, operator, with_at: at.key("with") })?.install(site);
    deadlock::require_loadable(site)
}

/// What an operator's designer is given.
struct Call<'a> {
    site: &'a Site<'a>,
    operator: &'a spec::Operator,
    with_at: At,
}

impl Call<'_> {
    fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        let with = self.operator.with.iter().map(|(key, value)| (key.clone(), value.0.clone()));
        decode(&Value::Object(with.collect()), &self.with_at)
    }

    /// An error in `from`, which should have named `wanted`.
    fn misfed<T>(&self, wanted: &str) -> Result<T> {
        let reason = format!("`{}` needs {wanted} in `from`", self.operator.name);
        Err(self.site.at.key("from").error(reason))
    }

    /// Reads the SQL of a setting over the rows of one input.
    fn sql<T>(
        &self,
        setting: &str,
        input: &Stream,
        read: impl FnOnce(&Scope) -> Result<T, SqlError>,
    ) -> Result<T> {
        let at = self.with_at.key(setting);
        let outcome = read(&self.site.bindings.scope(&input.schema, &at)?);
        at.check(outcome.map_err(|error| format!("in `{}`, {error}", input.alias)))
    }

    /// Checks that the keys of two inputs can be compared.
    fn require_same_key(&self, setting: &str, keys: [(&Stream, &[Expression]); 2]) -> Result<()> {
        let [one, other] = keys.map(|(_, key)| {
            Vec::from_iter(key.iter().map(|part| type_name(part.data_type()))).join(", ")
        });
        if one == other {
            return Ok(());
        }
        Err(self.with_at.key(setting).error(format!(
            "the key is ({one}) in `{}`, but ({other}) in `{}`; cast it to the same types",
            keys[0].0.alias, keys[1].0.alias
        )))
    }

    /// Whether some source feeds more than one input.
    fn shares_sources(&self) -> bool {
        let (nodes, mut seen) = (&*self.site.nodes, BTreeSet::new());
        let mut sources = self.site.streams.iter().flat_map(|stream| {
            deadlock::sources(nodes, stream.outlets.iter().map(|outlet| outlet.node), |_| true)
        });
        !sources.all(|source| seen.insert(source))
    }
}
