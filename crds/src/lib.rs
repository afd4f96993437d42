//! The `StreamJob` resource: what users write, and what the controller reports.
//!
//! The doc comments of these types are the descriptions that `kubectl explain` shows.

mod checkpoint;
mod composite;
mod connector;
mod file;
mod format;
mod http;
mod job;
mod join;
mod kafka;
pub mod labels;
mod loose;
mod mqtt;
mod operation;
mod operator;
mod secret;
mod status;
mod step;
mod time;
pub mod yaml;

use serde_json::Value;

pub use checkpoint::*;
pub use composite::*;
pub use connector::*;
pub use file::*;
pub use format::*;
pub use http::*;
pub use job::*;
pub use join::*;
pub use kafka::*;
pub use loose::{AnyValue, Count};
pub use mqtt::*;
pub use operation::*;
pub use operator::*;
pub use secret::*;
pub use status::*;
pub use step::*;
pub use time::*;

/// The CustomResourceDefinition of [`StreamJob`], as YAML.
pub fn definition() -> String {
    let mut definition = serde_json::json!(<StreamJob as kube::CustomResourceExt>::crd());
    unwrap_descriptions(&mut definition);
    yaml::to_string(&definition)
}

/// `kubectl explain` wraps text itself, and would keep the line breaks of doc comments as well.
fn unwrap_descriptions(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(unwrap_descriptions),
        Value::Object(fields) => {
            if let Some(Value::String(text)) = fields.get_mut("description") {
                let paragraphs: Vec<_> =
                    text.split("\n\n").map(|it| it.replace('\n', " ")).collect();
                *text = paragraphs.join("\n\n");
            }
            fields.values_mut().for_each(unwrap_descriptions);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_chart_has_the_definition_of_these_types() {
        assert!(
            include_str!("../../charts/millrace/generated/streamjob.yaml") == super::definition(),
            "the chart's CRD is stale; run `cargo run -- crd > charts/millrace/generated/streamjob.yaml`"
        );
    }
}
