//! Which column a JSON key or a CSV heading stands for.

use arrow::datatypes::Fields;
use foldhash::HashMap;

/// How well a name fits a column. The better fit wins.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Fit {
    OtherCase,
    Exact,
}

/// The names of some columns.
pub(super) struct Names {
    exact: HashMap<String, usize>,
    /// `None` where several columns differ only in case.
    lowercase: HashMap<String, Option<usize>>,
}

impl Names {
    pub fn new(fields: &Fields) -> Self {
        let mut names = Self { exact: HashMap::default(), lowercase: HashMap::default() };
        for (index, field) in fields.iter().enumerate() {
            names.exact.insert(field.name().clone(), index);
            let entry = names.lowercase.entry(field.name().to_lowercase());
            entry.and_modify(|column| *column = None).or_insert(Some(index));
        }
        names
    }

    /// Names that match in no other letter case.
    pub fn exactly(names: &[String]) -> Self {
        Self { exact: names.iter().cloned().zip(0..).collect(), lowercase: HashMap::default() }
    }

    /// The column called `name`, or else the only one that is called so in another letter case.
    pub fn find(&self, name: &str) -> Option<(usize, Fit)> {
        match self.exact.get(name) {
            Some(&index) => Some((index, Fit::Exact)),
            None if self.lowercase.is_empty() => None,
            None => Some(((*self.lowercase.get(&name.to_lowercase())?)?, Fit::OtherCase)),
        }
    }
}
