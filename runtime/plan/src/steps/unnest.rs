//! The operation `unnest`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use millrace_formats::{is_json, json_type};
use millrace_operators::Unnest;
use millrace_sql::{Expression, Program, type_name};

use super::Site;
use crate::draft::{Built, Demand, Names, Operation, indices_of, names_of, narrow};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, sql: &str, at: &At) -> Result<()> {
    let [list] = <[_; 1]>::try_from(at.check(site.scope()?.list(sql))?)
        .map_err(|_| at.error("give one array, as in `tags as tag`"))?;
    let list = if is_json(list.data_type()) {
        list.cast(DataType::new_list(json_type(), true))
    } else {
        list
    };
    let DataType::List(item) = list.data_type() else {
        return Err(at.error(format!("this is a {}, not an array", type_name(list.data_type()))));
    };
    let element = Arc::new(Field::new(list.name(), item.data_type().clone(), true));
    site.lineage.time_columns.remove(list.name());
    site.add_entry(Unnesting { list, element, input: site.schema.clone(), at: at.clone() })
        .map(drop)
}

struct Unnesting {
    list: Expression,
    element: FieldRef,
    input: SchemaRef,
    at: At,
}

impl Unnesting {
    /// Those of `columns` that come from the input. The element replaces its namesake.
    fn kept(&self, columns: &Names) -> Names {
        columns.iter().filter(|name| *name != self.element.name()).cloned().collect()
    }

    fn schema(&self, input: &Schema, kept: &Names) -> SchemaRef {
        Arc::new(Schema::new(
            [&narrow(input, kept).fields()[..], std::slice::from_ref(&self.element)].concat(),
        ))
    }
}

impl Operation for Unnesting {
    fn output(&self) -> SchemaRef {
        self.schema(&self.input, &self.kept(&names_of(&self.input)))
    }

    fn reads(&self, wanted: &Names) -> Names {
        self.list.reads().map(String::from).chain(self.kept(wanted)).collect()
    }

    fn build(&self, input: SchemaRef, demand: &Demand) -> Result<Built> {
        let kept = self.kept(&demand.columns);
        let (kept_columns, output) = (indices_of(&input, &kept), self.schema(&input, &kept));
        let list = self.at.check(Program::new(vec![self.list.clone()], input))?;
        let built = Built::stateless(Unnest { list, kept_columns, output: output.clone() }, output);
        Ok(Built { is_pure: self.list.is_pure(), ..built })
    }
}
