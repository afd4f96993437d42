//! What the connectors of one assignment have said.

use std::collections::BTreeMap;

use millrace_dataflow::Remark;

#[derive(Default)]
pub struct Remarks {
    hindrances: BTreeMap<(String, usize), String>,
    pub notices: Vec<String>,
    pub is_repartitioned: bool,
}

impl Remarks {
    pub fn hear(&mut self, from: (String, usize), remark: Remark) {
        match remark {
            Remark::Hindered(cause) => drop(self.hindrances.insert(from, cause)),
            Remark::Unhindered => drop(self.hindrances.remove(&from)),
            Remark::Notice(text) => self.notices.push(format!("step `{}`: {text}", from.0)),
            Remark::Repartitioned => self.is_repartitioned = true,
        }
    }

    pub fn hindrance(&self) -> Option<String> {
        let ((step, _), cause) = self.hindrances.first_key_value()?;
        Some(format!("step `{step}`: {cause}"))
    }
}
