//! Reads `spec.podTemplate`, which the API server stores unchecked.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::Value;

const FIELD: &str = "spec.podTemplate";

/// Decodes a partial pod template. The error names the field.
pub fn parse(written: &Value) -> Result<PodTemplateSpec, String> {
    let template: PodTemplateSpec =
        serde_path_to_error::deserialize(written).map_err(|error| format!("{FIELD}: {error}"))?;
    // Kubernetes' types skip the fields that they do not know, which would hide a misspelling.
    let understood = serde_json::to_value(&template).expect("a template is plain data");
    match first_lost_field(written, &understood) {
        Some(path) => Err(format!(
            "{FIELD}{path}: a pod template has no such field; see `kubectl explain podtemplate.template`"
        )),
        None => Ok(template),
    }
}

fn first_lost_field(written: &Value, understood: &Value) -> Option<String> {
    match written {
        Value::Object(fields) => fields.iter().find_map(|(name, value)| {
            let rest = match understood.get(name) {
                Some(kept) => first_lost_field(value, kept)?,
                None if value.is_null() => return None,
                None => String::new(),
            };
            Some(format!(".{name}{rest}"))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            first_lost_field(item, &understood[index]).map(|rest| format!("[{index}]{rest}"))
        }),
        _ => None,
    }
}
