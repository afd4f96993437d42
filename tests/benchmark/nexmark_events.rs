//! `nexmark-events FOLDER EVENTS RATE` writes that many Nexmark events as JSON lines, the same ones
//! every time, with RATE of them in each second of their own time.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use chrono::DateTime;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Auction, Bid, Event, Person};
use serde_json::{Value, json};

const START_OF_2025_MILLIS: u64 = 1_735_689_600_000;

fn main() -> Result<()> {
    let [folder, events, rate] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        bail!("usage: nexmark-events FOLDER EVENTS RATE");
    };
    let rate = rate.parse()?;
    let config = NexmarkConfig {
        base_time: START_OF_2025_MILLIS,
        first_rate: rate,
        next_rate: rate,
        ..Default::default()
    };
    let create = |name| File::create(Path::new(folder).join(name)).map(BufWriter::new);
    let (mut people, mut auctions, mut bids) =
        (create("person.jsonl")?, create("auction.jsonl")?, create("bid.jsonl")?);
    for event in EventGenerator::new(config).take(events.parse()?) {
        match event {
            Event::Person(person) => writeln!(people, "{}", person_row(&person)?),
            Event::Auction(auction) => writeln!(auctions, "{}", auction_row(&auction)?),
            Event::Bid(bid) => writeln!(bids, "{}", bid_row(&bid)?),
        }?;
    }
    Ok([people, auctions, bids].iter_mut().try_for_each(Write::flush)?)
}

fn person_row(person: &Person) -> Result<Value> {
    Ok(json!({
        "id": person.id,
        "name": person.name,
        "email_address": person.email_address,
        "credit_card": person.credit_card,
        "city": person.city,
        "state": person.state,
        "date_time": timestamp(person.date_time)?,
        "extra": person.extra,
    }))
}

fn auction_row(auction: &Auction) -> Result<Value> {
    Ok(json!({
        "id": auction.id,
        "item_name": auction.item_name,
        "description": auction.description,
        "initial_bid": auction.initial_bid,
        "reserve": auction.reserve,
        "date_time": timestamp(auction.date_time)?,
        "expires": timestamp(auction.expires)?,
        "seller": auction.seller,
        "category": auction.category,
        "extra": auction.extra,
    }))
}

fn bid_row(bid: &Bid) -> Result<Value> {
    Ok(json!({
        "auction": bid.auction,
        "bidder": bid.bidder,
        "price": bid.price,
        "channel": bid.channel,
        "url": bid.url,
        "date_time": timestamp(bid.date_time)?,
        "extra": bid.extra,
    }))
}

fn timestamp(millis: u64) -> Result<String> {
    let time = DateTime::from_timestamp_millis(millis.try_into()?).context("a time")?;
    Ok(time.format("%F %T%.3f").to_string())
}
