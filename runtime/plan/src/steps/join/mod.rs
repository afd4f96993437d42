//! The operation `join`: each side is screened and keyed where its rows are, the two are shuffled
//! to a node that pairs them, and `select` follows that node.

mod deletes;
mod meeting;
mod node;

use millrace_crds::{self as spec, JoinKind};
use millrace_dataflow::{Feed, Inlet};
use millrace_operators::{LEFT, RIGHT};
use millrace_sql::{JoinOutput, Matching, SideColumns};

use self::meeting::Meeting;
use self::node::{Joining, Side};
use super::filter::Condition;
use super::select::Projection;
use super::stream::Stream;
use super::{Site, deadlock, routing};
use crate::draft::{Edge, Operation};
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, join: &spec::Join, at: &At) -> Result<()> {
    let mut streams = two_streams(site)?;
    let kind = join.kind.unwrap_or_default();
    let is_outer =
        [JoinKind::Left, JoinKind::Right].map(|one| [one, JoinKind::Full].contains(&kind));
    let meeting = Meeting::read(site, join, &streams, is_outer, at)?;

    let job = site.scope()?;
    let columns = streams.clone().map(|it| SideColumns { name: it.alias, schema: it.schema });
    let screenings = [LEFT, RIGHT].map(|side| meeting.screening(side, is_outer[side]));
    let matching = join
        .condition
        .as_ref()
        .map(|sql| at.key("match").check(Matching::new(sql, &columns, screenings, &job)));
    let matching = matching.transpose()?.unwrap_or_default();
    let (added, is_right_outer) = (meeting.added_columns(), is_outer[RIGHT]);
    let output = JoinOutput { sides: &columns, added: &added, matching: &matching, is_right_outer };
    let selected = output.list(join.select.as_deref().unwrap_or("*"), &job);
    let selected = Projection { columns: at.key("select").check(selected)?, at: at.key("select") };

    let feeds = [Feed::Stream, meeting.right_feed()];
    if feeds[RIGHT] != Feed::Stream {
        site.lineage = streams[LEFT].lineage.clone();
    }
    site.lineage.has_tombstones = false;
    site.lineage.time_columns.clear();
    let mut deletes = Vec::new();
    if let Some(table) = &join.table {
        let (right, at) = (&mut streams[RIGHT], at.key("table"));
        deletes = deletes::add_deletes(site, right, &columns[RIGHT], table, &at)?;
    }
    let inputs = [LEFT, RIGHT].map(|side| {
        let edges = keyed_edges(site, &streams[side], side, &matching, at).into_iter();
        Vec::from_iter(edges.map(|edge| Edge { inlet: side, feed: feeds[side], ..edge }))
    });

    let place = site.place_for(&matching.keys[LEFT][..matching.equalities]);
    let has_windows = matches!(meeting, Meeting::Window(_));
    let sides = [LEFT, RIGHT].map(|side| Side {
        columns: columns[side].clone(),
        is_outer: is_outer[side],
        order: streams[side].lineage.order(),
        is_shuffled: streams[side].lineage.is_shuffled,
    });
    let joining = Joining { sides, matching, meeting, deletes, at: at.key("match") };
    let pairs = site.add_node(joining, place, inputs.concat());
    deadlock::require_loadable(site)?;
    if has_windows {
        site.mark_windows_of(pairs);
    } else {
        site.lineage.markers.clear();
    }
    site.add_behind(pairs, selected);
    Ok(())
}

fn two_streams(site: &Site) -> Result<[Stream; 2]> {
    if routing::is_asked(site) {
        let reason = "a join sends each row to the channel of its key in `match`; remove `routing`";
        return Err(site.at.key("routing").error(reason));
    }
    site.streams.clone().try_into().map_err(|streams: Vec<_>| {
        site.at.key("from").error(format!(
            "a join reads two inputs of different names, as in `from: [orders, payments]`, but this one \
             reads {}; to join a step with itself, read it once through a `select`",
            streams.len()
        ))
    })
}

/// The rows of a side that meet its own conditions, routed by its key.
fn keyed_edges(
    site: &mut Site,
    stream: &Stream,
    side: Inlet,
    matching: &Matching,
    at: &At,
) -> Vec<Edge> {
    let mut stream = stream.clone();
    if let Some(condition) = &matching.filters[side] {
        let schema = stream.schema.clone();
        add_to_stream(site, &mut stream, || Condition {
            condition: condition.clone(),
            schema: schema.clone(),
            at: at.key("match"),
        });
    }
    routing::stream_by_key(site, &stream, &matching.keys[side])
}

/// Passes a stream through an operation, in the channels where its rows are.
fn add_to_stream<T: Operation + 'static>(
    site: &mut Site,
    stream: &mut Stream,
    operation: impl Fn() -> T,
) {
    stream.schema = operation().output();
    stream.outlets.iter_mut().for_each(|outlet| *outlet = site.add_behind(*outlet, operation()));
}
