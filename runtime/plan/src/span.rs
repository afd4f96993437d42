//! Spans of time, such as `90s`.

use std::time::Duration;

const UNITS: [(&str, u64); 5] =
    [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

/// Keeps the arithmetic of windows and watermarks far from the ends of the time axis.
const LONGEST: Duration = Duration::from_secs(36_500 * 86_400);

/// Parses one or more numbers, each with its unit, as in `1h30m` or `1.5s`.
pub(crate) fn parse(text: &str) -> Result<Duration, String> {
    let invalid =
        || format!("`{text}` is not a span; write a number with ms, s, m, h or d, as in `10s`");
    let mut total = Duration::ZERO;
    let mut rest = text.trim();
    loop {
        let digits = rest.find(|c: char| !c.is_ascii_digit() && c != '.').ok_or_else(invalid)?;
        let number: f64 = rest[..digits].parse().map_err(|_| invalid())?;
        let tail = rest[digits..].trim_start();
        let (unit, millis) =
            UNITS.into_iter().find(|(unit, _)| tail.starts_with(unit)).ok_or_else(invalid)?;
        let micros = (number * millis as f64 * 1e3).round() as u64;
        total = total.saturating_add(Duration::from_micros(micros));
        rest = tail[unit.len()..].trim_start();
        if rest.is_empty() {
            let fits = total <= LONGEST;
            return fits.then_some(total).ok_or(format!("`{text}` is longer than 100 years"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_unit() {
        let cases = [("0s", 0), ("250ms", 250), ("1.5s", 1500), ("2 m", 120_000)];
        for (text, millis) in cases.into_iter().chain([("1h30m", 5_400_000), ("1d", 86_400_000)]) {
            assert_eq!(parse(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        for text in ["", "10", "s", "-1s", "1 month", "5 rows", "1M", "99999999d"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
