//! What the connectors of one assignment have said.

use std::collections::BTreeMap;

use millrace_dataflow::Remark;

#[derive(Default)]
pub struct Remarks {
    hindrances: BTreeMap<(String, usize), String>,
    pub is_repartitioned: bool,
}

impl Remarks {
    /// Takes a remark, and gives the notice in it, which outlives the assignment.
    pub fn hear(&mut self, from: (String, usize), remark: Remark) -> Option<String> {
        match remark {
            Remark::Hindered(cause) => drop(self.hindrances.insert(from, cause)),
            Remark::Unhindered => drop(self.hindrances.remove(&from)),
            Remark::Notice(text) => return Some(format!("step `{}`: {text}", from.0)),
            Remark::Repartitioned => self.is_repartitioned = true,
        }
        None
    }

    pub fn hindrance(&self) -> Option<String> {
        let ((step, _), cause) = self.hindrances.first_key_value()?;
        Some(format!("step `{step}`: {cause}"))
    }
}
