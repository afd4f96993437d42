//! Settings that a connector's source and sink share.

use std::collections::BTreeMap;

use millrace_crds::{AnyValue, Count};

use crate::error::{At, Result};
use crate::parameters::{Bindings, scalar_text};

pub(super) fn kafka_properties(
    properties: &BTreeMap<String, AnyValue>,
    bindings: &Bindings,
    at: &At,
) -> Result<BTreeMap<String, String>> {
    let property = |(name, AnyValue(value)): (&String, &AnyValue)| {
        let at = at.key("properties").key(name);
        Ok((name.clone(), bindings.text(&scalar_text(value, &at)?, &at)?))
    };
    properties.iter().map(property).collect()
}

pub(super) fn mqtt_qos(qos: Option<&Count>, bindings: &Bindings, at: &At) -> Result<i64> {
    qos.map_or(Ok(1), |qos| bindings.count(qos, 0..=2, &at.key("qos")))
}
