//! What needs no server. Delivery is tested against one, in `tests/e2e`.

use std::time::Duration;

use millrace_formats::{Encoding, Format};

use super::answer::retry_after;
use super::{HttpSink, HttpSinkSettings};
use crate::testing::numbers;

/// The date is the example of RFC 9110, section 10.2.3.
#[test]
fn retry_after_is_seconds_or_a_date_and_has_a_bound() {
    let now = "1999-12-31T23:59:00Z".parse().unwrap();
    let cases = [
        ("120", Some(120)),
        ("Fri, 31 Dec 1999 23:59:59 GMT", Some(59)),
        ("Fri, 31 Dec 1999 23:00:00 GMT", None),
        ("18446744073709551615", Some(300)),
        ("soon", None),
    ];
    for (header, seconds) in cases {
        assert_eq!(retry_after(header, now), seconds.map(Duration::from_secs), "{header}");
    }
}

#[test]
fn mistakes_are_refused_without_their_values() {
    let cases = [
        ("ftp://host/hunter2", "a", "b", "the scheme"),
        ("host/hunter2", "a", "b", "write `https://host/path`"),
        ("https://me:hunter2@host", "a", "b", "`secretRef`"),
        ("https://host", "a b", "hunter2", "not the name of a header"),
        ("https://host", "a", "hunter2\r\nb: c", "one line"),
        ("https://host", "Content-Length", "hunter2", "set for each request"),
    ];
    for (url, name, value, expected) in cases {
        let settings = HttpSinkSettings {
            url: url.to_owned(),
            headers: [(name.to_owned(), value.to_owned())].into(),
            batch_size: None,
            json_lines: false,
            secret: None,
        };
        let encoding = Encoding::rows(Format::Json, numbers(&[]).rows.schema()).unwrap();
        let error = HttpSink::new(settings, encoding, 1).err().expect(expected);
        assert!(error.message.contains(expected) && !error.message.contains("hunter2"), "{error}");
    }
}
