//! Which rows of a join's two sides meet: its `window`, `within`, `last` or `table`.

use std::time::Duration;

use arrow::datatypes::Schema;
use millrace_crds as spec;
use millrace_dataflow::{Feed, Flow, Inlet};
use millrace_operators::{LEFT, RIGHT, Recency, WindowJoin};
use millrace_sql::Screening;

use crate::error::{At, Result};
use crate::span;
use crate::steps::Site;
use crate::steps::stream::Stream;
use crate::steps::window::{self, TimeWindow, Window};

pub(super) enum Meeting {
    Window(TimeWindow),
    /// Without a span, any two rows meet.
    Within(Option<Duration>),
    /// Rows are taken in the order of their times.
    AsOf {
        recency: Recency,
        shares_source: bool,
    },
    /// Rows are taken as they come, once the right side is loaded as far as `feed` says.
    Lookup {
        recency: Recency,
        feed: Feed,
    },
}

enum Asked<'a> {
    Window(&'a spec::Window),
    Within(&'a str),
    Last(&'a str),
    Table,
}

impl Meeting {
    pub fn read(
        site: &Site,
        join: &spec::Join,
        streams: &[Stream; 2],
        is_outer: [bool; 2],
        join_at: &At,
    ) -> Result<Self> {
        let (asked, at) = join_at.exactly_one([
            ("window", join.window.as_ref().map(Asked::Window)),
            ("within", join.within.as_deref().map(Asked::Within)),
            ("last", join.last.as_deref().map(Asked::Last)),
            ("table", join.table.as_ref().map(|_| Asked::Table)),
        ])?;
        match asked {
            Asked::Last(_) | Asked::Table if is_outer[RIGHT] => Err(join_at.key("kind").error(
                "with `last` or `table`, right rows give nothing by themselves; write `inner` or \
                 `left`, or swap the inputs in `from`",
            )),
            Asked::Table => Self::of_table(&streams[RIGHT], &at),
            Asked::Last(text) => Ok(Self::of_last(recency(site, text, &at)?, streams)),
            Asked::Within(text) if site.bindings.text(text, &at)?.trim() == "forever" => {
                require_end_of_waiting(streams, is_outer, &at).map(|()| Self::Within(None))
            }
            Asked::Within(text) => {
                let span = site.bindings.span(text, &at)?;
                require_comparable_times(streams, &at).map(|()| Self::Within(Some(span)))
            }
            Asked::Window(window) => {
                let window = time_window(site, window, &at)?;
                require_comparable_times(streams, &at).map(|()| Self::Window(window))
            }
        }
    }

    fn of_table(right: &Stream, at: &At) -> Result<Self> {
        if right.lineage.is_endless && right.lineage.is_held_back {
            return Err(at.error(format!(
                "the left side starts once the sources of `{}` have caught up, and would miss the \
                 rows that a `queue`, `throttle` or `delay` still holds; remove that from the table's way",
                right.alias
            )));
        }
        let feed = if right.lineage.is_endless { Feed::Table } else { Feed::Whole };
        Ok(Self::Lookup { recency: Recency::Rows(1), feed })
    }

    fn of_last(recency: Recency, streams: &[Stream; 2]) -> Self {
        let [left, right] = streams.each_ref().map(|stream| &stream.lineage);
        let shares_source = !left.sources.is_disjoint(&right.sources);
        if !right.is_endless && !right.has_event_time {
            Self::Lookup { recency, feed: Feed::Whole }
        } else if left.has_event_time || right.has_event_time || right.is_shuffled || shares_source
        {
            Self::AsOf { recency, shares_source }
        } else {
            Self::Lookup { recency, feed: Feed::Stream }
        }
    }

    /// The columns that the join adds to those of its sides.
    pub fn added_columns(&self) -> Schema {
        if let Self::Window(_) = self { WindowJoin::bounds() } else { Schema::empty() }
    }

    pub fn right_feed(&self) -> Feed {
        if let Self::Lookup { feed, .. } = self { *feed } else { Feed::Stream }
    }

    pub fn screening(&self, side: Inlet, is_outer: bool) -> Screening {
        match self {
            Self::AsOf { recency: Recency::Rows(_), .. }
            | Self::Lookup { recency: Recency::Rows(_), .. }
                if side == RIGHT =>
            {
                Screening::Pairs
            }
            _ if is_outer => Screening::Unmatch,
            _ => Screening::Drop,
        }
    }

    /// Whether time decides which rows meet.
    pub fn needs_time(&self) -> bool {
        !matches!(self, Self::Within(None) | Self::Lookup { recency: Recency::Rows(_), .. })
    }

    pub fn flow(&self) -> Flow {
        match self {
            Self::Within(None) | Self::Lookup { .. } => Flow::Free,
            Self::Window(_) | Self::Within(Some(_)) | Self::AsOf { .. } => Flow::Buffers,
        }
    }

    /// As it stands in a signature. A span or a number of rows may change while rows are held.
    pub fn description(&self) -> &str {
        match self {
            Self::Window(window) => &window.description,
            Self::Within(Some(_)) => "within a span",
            Self::Within(None) => "forever",
            Self::AsOf { .. } => "as of each time",
            Self::Lookup { recency: Recency::Rows(_), .. } => "with the last rows",
            Self::Lookup { recency: Recency::Span(_), .. } => "with the last span",
        }
    }
}

fn time_window(site: &Site, window: &spec::Window, at: &At) -> Result<TimeWindow> {
    let not_of_time = || {
        at.error(
            "a join's window goes by time, as in `{tumbling: 1m}` or `{sliding: 1m, every: 10s}`; \
             for rows near each other use `within`, and for a number of rows `last`",
        )
    };
    // The measure of such a window would be looked for among the columns of no side.
    let mut sizes = [&window.tumbling, &window.sliding].into_iter().flatten();
    if sizes.any(|size| ["delta", "punctuation"].iter().any(|it| size.trim().starts_with(it))) {
        return Err(not_of_time());
    }
    match window::read(site, window, at)? {
        Window::Time(TimeWindow { emit_every: Some(_), .. }) => Err(at
            .key("emitEvery")
            .error("a join gives no early rows; `within` gives each at once")),
        Window::Time(window) => Ok(window),
        Window::Rows { .. } => Err(not_of_time()),
    }
}

fn recency(site: &Site, setting: &str, at: &At) -> Result<Recency> {
    let text = site.bindings.text(setting, at)?;
    let recency = match text.trim().trim_end_matches('s').strip_suffix("row") {
        Some(count) => count.trim().parse().ok().filter(|&count| count > 0).map(Recency::Rows),
        None => span::parse(&text).ok().map(Recency::Span),
    };
    recency.ok_or_else(|| {
        at.error("write a number of rows, such as `3 rows`, or a span, such as `5m`")
    })
}

/// A row of a `forever` join is known to have no partner only when the other side has ended.
fn require_end_of_waiting(streams: &[Stream; 2], is_outer: [bool; 2], at: &At) -> Result<()> {
    for (side, other) in [(LEFT, RIGHT), (RIGHT, LEFT)] {
        if is_outer[side] && streams[other].lineage.is_endless {
            return Err(at.error(format!(
                "`{}` never ends, so a row of `{}` would wait forever to be given without a \
                 partner; write a span, or use `kind: inner` or `table`",
                streams[other].alias, streams[side].alias
            )));
        }
    }
    Ok(())
}

/// The moment at which a file happens to be read is near no event.
fn require_comparable_times([left, right]: &[Stream; 2], at: &At) -> Result<()> {
    for (timed, other) in [(left, right), (right, left)] {
        let is_timeless = !other.lineage.has_event_time && !other.lineage.is_endless;
        if timed.lineage.has_event_time && is_timeless {
            return Err(at.error(format!(
                "`{}` has event time and `{}` has none; give its source `eventTime`, or look rows \
                 up in it with `table` or `last`",
                timed.alias, other.alias
            )));
        }
    }
    Ok(())
}
