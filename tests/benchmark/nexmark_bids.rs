//! `nexmark-bids EVENTS` prints the bids among that many Nexmark events as JSON lines, the same
//! ones every time.

use std::io::{BufWriter, Write, stdout};

use anyhow::Context;
use chrono::DateTime;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;
use serde_json::json;

const START_OF_2025_MILLIS: u64 = 1_735_689_600_000;
const EVENTS_PER_SECOND: usize = 10_000;

fn main() -> anyhow::Result<()> {
    let events = std::env::args().nth(1).context("usage: nexmark-bids EVENTS")?.parse()?;
    let config = NexmarkConfig {
        base_time: START_OF_2025_MILLIS,
        first_rate: EVENTS_PER_SECOND,
        next_rate: EVENTS_PER_SECOND,
        ..Default::default()
    };
    let mut out = BufWriter::new(stdout().lock());
    for event in EventGenerator::new(config).take(events) {
        let Event::Bid(bid) = event else { continue };
        let time = DateTime::from_timestamp_millis(bid.date_time.try_into()?).context("a time")?;
        let row = json!({
            "auction": bid.auction,
            "bidder": bid.bidder,
            "price": bid.price,
            "channel": bid.channel,
            "url": bid.url,
            "date_time": time.format("%F %T%.3f").to_string(),
            "extra": bid.extra,
        });
        writeln!(out, "{row}")?;
    }
    Ok(out.flush()?)
}
