//! A right side that is loaded before the left one starts.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, Field, Schema};
use millrace_crds as spec;
use millrace_dataflow::{Feed, NodeId, Port};
use millrace_sql::{Expression, SideColumns};

use super::add_to_stream;
use crate::draft::DraftNode;
use crate::error::{At, Result};
use crate::steps::Site;
use crate::steps::select::Projection;
use crate::steps::source::TOMBSTONE;
use crate::steps::stream::Stream;

/// The hidden column that holds the verdict of `deleteWhen`.
pub(super) const DELETE: &str = "\0delete";

/// Refuses a lookup whose left side would wait forever, or start too soon.
pub(super) fn require_loadable(site: &Site, [left, right]: &[Stream; 2]) -> Result<()> {
    if site.step.queue.is_some() {
        let reason = "a queue would let left rows overtake those that they look up; put it on a \
                      step before the left side";
        return Err(site.at.key("queue").error(reason));
    }
    let loading = right.outlets.iter().map(|outlet| outlet.node).collect();
    if awaited(site.nodes, loading).is_disjoint(&left.lineage.sources) {
        return Ok(());
    }
    Err(site.at.key("from").error(format!(
        "`{}` waits until `{}` is loaded, but loading needs a source that `{0}` reads too; give \
         each side a source of its own, or use `last` with `eventTime`",
        left.alias, right.alias
    )))
}

/// The sources of `nodes`, and those for which other lookups make them wait.
fn awaited(drafts: &[DraftNode], nodes: BTreeSet<NodeId>) -> BTreeSet<NodeId> {
    let mut awaited = sources(drafts, nodes, |_| true);
    loop {
        let known = awaited.len();
        for (id, draft) in drafts.iter().enumerate() {
            let is_lookup = draft.inputs.iter().any(|edge| edge.feed != Feed::Stream);
            let waiting = || sources(drafts, [id].into(), |feed| feed == Feed::Stream);
            if is_lookup && !waiting().is_disjoint(&awaited) {
                let loading = draft.inputs.iter().filter(|edge| edge.feed != Feed::Stream);
                let loading = loading.map(|edge| edge.from.node).collect();
                awaited.extend(sources(drafts, loading, |_| true));
            }
        }
        if awaited.len() == known {
            return awaited;
        }
    }
}

/// The sources that reach `nodes` by the edges that it `follows`.
fn sources(
    drafts: &[DraftNode],
    mut nodes: BTreeSet<NodeId>,
    follows: impl Fn(Feed) -> bool,
) -> BTreeSet<NodeId> {
    for (id, draft) in drafts.iter().enumerate().rev() {
        if !draft.inputs.is_empty() && nodes.remove(&id) {
            nodes.extend(draft.inputs.iter().filter(|it| follows(it.feed)).map(|it| it.from.node));
        }
    }
    nodes
}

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
