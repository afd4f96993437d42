//! Reads a `window`.

use std::time::Duration;

use arrow::array::timezone::Tz;
use millrace_crds as spec;
use millrace_dataflow::nanos;
use millrace_operators::{Extent, Grid, MEASURE, Policy, RowWindow, Trigger, measure_of};
use millrace_sql::{Expression, type_name};

use super::Site;
use crate::error::{At, Result};
use crate::span;

const MAX_ROWS: u64 = 1_000_000_000;

/// Each row's cost grows with its windows, and a job's with its panes.
const MAX_PANES: u128 = 1_000_000;

pub(super) enum Window {
    /// Windows that the time alone lays out.
    Time(TimeWindow),
    /// Windows that each key's rows lay out, one after the other. `delta` gives their measure.
    Rows { window: RowWindow, delta: Option<Box<Expression>> },
}

#[derive(Clone)]
pub(super) struct TimeWindow {
    pub grid: Grid,
    pub emit_every: Option<Duration>,
    /// As it stands in a signature.
    pub description: String,
}

/// The length of a window, or of the step between two.
enum Size {
    Span(Duration),
    Rows(u64),
    Delta(Box<Expression>, i128),
    Punctuation,
}

pub(super) fn read(site: &Site, window: &spec::Window, at: &At) -> Result<Window> {
    let spec::Window { tumbling, sliding, session, every, .. } = window;
    let period = |setting: &Option<String>, field| {
        setting.as_ref().map(|text| site.bindings.period(text, &at.key(field))).transpose()
    };
    let refuse = |is_given: bool, field, purpose| match is_given {
        true => Err(at.key(field).error(format!("this is only for {purpose}"))),
        false => Ok(()),
    };
    let key_timeout = period(&window.key_timeout, "keyTimeout")?.map(nanos);
    let size = if key_timeout.is_some()
        && [tumbling, sliding, session].iter().all(|kind| kind.is_none())
    {
        None
    } else {
        let kinds = [("tumbling", tumbling), ("sliding", sliding), ("session", session)];
        let (text, at) = at.exactly_one(kinds.map(|(kind, text)| (kind, text.as_ref())))?;
        Some(size(site, text, &at)?)
    };
    refuse(every.is_some() && sliding.is_none(), "every", "a `sliding` window")?;
    let every = every.as_ref().map(|text| self::size(site, text, &at.key("every"))).transpose()?;

    let time = match (&size, &every) {
        (Some(Size::Span(size)), None) if tumbling.is_some() => Some((*size, *size)),
        (Some(Size::Span(size)), Some(Size::Span(every))) => Some((*size, *every)),
        _ => None,
    };
    let is_by_rows = sliding.is_some() && time.is_none();
    refuse(
        window.wait_until_full.is_some() && !is_by_rows,
        "waitUntilFull",
        "a window that slides with its rows",
    )?;
    let keeps_keys = time.is_none() && session.is_none();
    refuse(
        key_timeout.is_some() && !keeps_keys,
        "keyTimeout",
        "a window that time does not close anyway",
    )?;
    let emit_every = period(&window.emit_every, "emitEvery")?;
    if let Some((size, every)) = time {
        return time_window(site, window, [size, every], emit_every, at).map(Window::Time);
    }
    let only_time = "a window that tumbles or slides by a span";
    refuse(window.time_zone.is_some(), "timeZone", only_time)?;
    refuse(emit_every.is_some(), "emitEvery", only_time)?;

    let trigger = match every {
        None => Trigger::Rows(1),
        Some(Size::Rows(rows)) => Trigger::Rows(rows),
        Some(Size::Span(span)) => Trigger::Span(nanos(span)),
        Some(_) => return Err(at.key("every").error("write a span such as `10s`, or `2 rows`")),
    };
    let (extent, delta) = match size {
        None => (Extent::All, None),
        Some(Size::Span(span)) => (Extent::Span(nanos(span)), None),
        Some(Size::Rows(rows)) => (Extent::Rows(rows), None),
        Some(Size::Delta(measure, most)) => (Extent::Delta(most), Some(measure)),
        Some(Size::Punctuation) if tumbling.is_some() => (Extent::All, None),
        Some(Size::Punctuation) => {
            return Err(at.error("only a `tumbling` window goes by punctuation"));
        }
    };
    let policy = match extent {
        Extent::Span(gap) if session.is_some() => Policy::Session { gap },
        _ if session.is_some() => {
            return Err(at.key("session").error("write a span such as `30s`"));
        }
        Extent::Rows(rows) if tumbling.is_some() => Policy::Rows(rows),
        Extent::Delta(most) if tumbling.is_some() => Policy::Delta(most),
        _ if tumbling.is_some() => Policy::Punctuation,
        _ => Policy::Sliding {
            extent,
            trigger,
            waits_until_full: window.wait_until_full == Some(true),
        },
    };
    if policy == Policy::Punctuation && site.lineage.markers.is_empty() {
        return Err(at
            .key("tumbling")
            .error("no window marker reaches this step; put `punctuate` or a window before it"));
    }
    Ok(Window::Rows { window: RowWindow { policy, key_timeout }, delta })
}

fn time_window(
    site: &Site,
    window: &spec::Window,
    [size, every]: [Duration; 2],
    emit_every: Option<Duration>,
    at: &At,
) -> Result<TimeWindow> {
    if size.as_nanos() / every.min(emit_every.unwrap_or(every)).as_nanos() > MAX_PANES {
        return Err(
            at.error(format!("a window may be at most {MAX_PANES} times as long as its step"))
        );
    }
    let mut description = match size == every {
        true => format!("tumbling {size:?}"),
        false => format!("sliding {size:?} every {every:?}"),
    };
    description.extend(emit_every.map(|span| format!(" early every {span:?}")));
    let zone = window.time_zone.as_ref().map(|name| {
        let at = at.key("timeZone");
        let name = site.bindings.text(name, &at)?;
        description += &format!(" in {name}");
        name.parse::<Tz>().map_err(|_| {
            at.error(format!(
                "`{name}` is not a time zone; write one such as `Europe/Oslo` or `+05:30`"
            ))
        })
    });
    let mut grid = Grid::new(size, every, zone.transpose()?);
    if let Some(span) = emit_every {
        let reason =
            "this span must go evenly into the window's size, and into `every` if it slides";
        grid = grid.in_panes_of(span).ok_or_else(|| at.key("emitEvery").error(reason))?;
    }
    Ok(TimeWindow { grid, emit_every, description })
}

fn size(site: &Site, setting: &str, at: &At) -> Result<Size> {
    let delta = setting.trim().strip_prefix("delta").map(str::trim_start);
    if let Some(operands) = delta.and_then(|call| call.strip_prefix('(')?.strip_suffix(')')) {
        return self::delta(site, operands, at);
    }
    let text = site.bindings.text(setting, at)?;
    let text = text.trim();
    if text == "punctuation" {
        return Ok(Size::Punctuation);
    }
    if let Some(rows) = text.strip_suffix("rows").or(text.strip_suffix("row")) {
        let rows = rows.trim().parse().ok().filter(|rows| (1..=MAX_ROWS).contains(rows));
        return rows
            .map(Size::Rows)
            .ok_or_else(|| at.error(format!("a window has 1 to {MAX_ROWS} rows")));
    }
    span::parse(text).map_err(|reason| at.error(reason + ", or rows, as in `200 rows`"))?;
    site.bindings.period(setting, at).map(Size::Span)
}

fn delta(site: &Site, operands: &str, at: &At) -> Result<Size> {
    let invalid =
        || at.error("write a number column and how far it may grow, as in `delta(km, 100)`");
    let (measure, most) = operands.rsplit_once(',').ok_or_else(invalid)?;
    let measure = at.check(site.scope()?.expression(measure))?;
    if !measure.data_type().is_numeric() {
        return Err(
            at.error(format!("`delta` needs a number, not a {}", type_name(measure.data_type())))
        );
    }
    let most = measure_of(site.bindings.text(most, at)?.trim()).filter(|most| *most >= 0);
    Ok(Size::Delta(Box::new(measure.cast(MEASURE)), most.ok_or_else(invalid)?))
}
