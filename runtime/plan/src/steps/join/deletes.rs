//! The rows that delete keys from a table.

use arrow::datatypes::{DataType, Field, Schema};
use millrace_crds as spec;
use millrace_dataflow::Port;
use millrace_sql::{Expression, SideColumns};

use super::add_to_stream;
use crate::error::{At, Result};
use crate::steps::Site;
use crate::steps::select::Projection;
use crate::steps::source::TOMBSTONE;
use crate::steps::stream::Stream;

/// The hidden column that holds the verdict of `deleteWhen`.
pub(super) const DELETE: &str = "\0delete";

/// Gives a table's input the hidden columns that mark its deletes, and names them.
pub(super) fn add_deletes(
    site: &mut Site,
    right: &mut Stream,
    columns: &SideColumns,
    table: &spec::Table,
    at: &At,
) -> Result<Vec<&'static str>> {
    let mut deletes = Vec::new();
    let is_source = matches!(right.outlets[..], [only]
        if only.port == Port::Rows && site.nodes[only.node].inputs.is_empty());
    if right.lineage.has_tombstones && is_source {
        let tombstone = Field::new(TOMBSTONE, DataType::Boolean, true).into();
        right.schema = Schema::new([&right.schema.fields()[..], &[tombstone]].concat()).into();
        deletes.push(TOMBSTONE);
    } else if right.lineage.has_tombstones && table.delete_when.is_none() {
        return Err(at.error(format!(
            "tombstones do not pass the steps between the source and `{}`, so no key would be \
             deleted; join the source itself, or give it `metadata: {{deleted: tombstone}}`, keep \
             those rows, and write `deleteWhen: deleted` (or `deleteWhen: \"false\"` if it has none)",
            right.alias
        )));
    }
    if let Some(sql) = &table.delete_when {
        let at = at.key("deleteWhen");
        let verdict = at.check(columns.condition(sql, &site.scope()?))?.named(DELETE);
        let columns = [Expression::columns(&right.schema), vec![verdict]].concat();
        add_to_stream(site, right, || Projection { columns: columns.clone(), at: at.clone() });
        deletes.push(DELETE);
    }
    Ok(deletes)
}
