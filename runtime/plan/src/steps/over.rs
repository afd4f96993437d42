//! A `select` with `over`: a window adds the values of the calls to each row, and the rest follows.

use millrace_operators::{Extent, Product, RowWindow};
use millrace_sql::Over;

use super::Site;
use super::row_windows::{self, Contents};
use super::select::Projection;
use crate::error::{At, Result};

pub(super) fn add(site: &mut Site, over: Over, at: &At) -> Result<()> {
    let Over { mut per_row, key_columns, calls, values, results } = over;
    let calls: Vec<_> =
        calls.into_iter().map(|(call, reach)| (call, Extent::from(reach))).collect();
    let described =
        calls.iter().map(|(call, extent)| format!("{} over {extent}", call.describe(&per_row)));
    let description = described.collect::<Vec<_>>().join(", ");

    // If all calls reach back by time, a key can be forgotten once the longest has passed.
    let spans = calls
        .iter()
        .map(|(_, extent)| if let Extent::Span(span) = extent { Some(*span) } else { None });
    let longest = spans.collect::<Option<Vec<_>>>().and_then(|spans| spans.into_iter().max());
    let window = RowWindow::per_row(longest.map_or(Extent::All, Extent::Span));
    let contents = Contents {
        description,
        operands: per_row.split_off(key_columns),
        passes_columns: true,
        added: values,
        product: Box::new(move |passed, output| Product::Values {
            calls: calls.clone(),
            passed: Some(passed),
            output,
        }),
    };
    let rows = row_windows::add(site, window, None, &per_row, contents, at)?;
    site.lineage.project(&results);
    site.add_behind(rows, Projection { columns: results, at: at.clone() });
    Ok(())
}
