//! The `StreamJob` resource: what users write, and what the controller reports.
//!
//! The doc comments of these types are the descriptions that `kubectl explain` shows.

mod connector;
mod job;
pub mod labels;
mod loose;
mod status;
mod step;
pub mod yaml;

pub use connector::*;
pub use job::*;
pub use loose::{AnyValue, Count};
pub use status::*;
pub use step::*;

/// The CustomResourceDefinition of [`StreamJob`], as YAML.
pub fn definition() -> String {
    yaml::to_string(&<StreamJob as kube::CustomResourceExt>::crd())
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
