"""The Nexmark queries for DuckDB."""

from pathlib import Path

from oracle import read_json

# Each reads a file once and keeps little, so that DuckDB is timed at its best. `slot` is the start
# of a time's window.
QUERIES = {
    "q0": "SELECT auction, bidder, price, date_time, extra FROM bid",
    "q1": "SELECT auction, bidder, price * 0.908 AS price, date_time, extra FROM bid",
    "q2": "SELECT auction, price FROM bid WHERE auction % 123 = 0",
    "q3": """
        SELECT name, city, state, auction.id FROM person, auction
        WHERE person.id = seller AND state IN ('or', 'id', 'ca') AND category = 10
    """,
    "q5": """
        SELECT auction, num FROM (
            SELECT auction, start + to_seconds(2 * later) AS last_start, sum(bids)::BIGINT AS num
            FROM (SELECT auction, slot(date_time, 2) AS start, count(*) AS bids
                  FROM bid GROUP BY ALL),
                 generate_series(0, 4) AS shifts(later)
            GROUP BY ALL
        ) QUALIFY rank() OVER (PARTITION BY last_start ORDER BY num DESC) = 1
    """,
    "q7": """
        SELECT auction, price, bidder, date_time, extra
        FROM bid JOIN (
            SELECT slot(date_time, 10) AS start, max(price) AS price FROM bid GROUP BY start
        ) USING (price)
        WHERE date_time >= start AND date_time <= start + to_seconds(10)
    """,
    "q8": """
        SELECT DISTINCT id, name, slot(date_time, 10) AS starttime FROM person
        WHERE EXISTS (
            FROM auction
            WHERE seller = person.id AND slot(auction.date_time, 10) = slot(person.date_time, 10)
        )
    """,
    "q11": """
        SELECT bidder, sum(bids)::BIGINT AS bid_count,
               min(earliest) AS starttime, max(latest) + to_seconds(10) AS endtime
        FROM (
            SELECT *, count(*) FILTER (pause > to_seconds(10))
                      OVER (PARTITION BY bidder ORDER BY earliest) AS pauses
            FROM (
                -- No session ends within one slot.
                SELECT bidder, count(*) AS bids,
                       min(date_time) AS earliest, max(date_time) AS latest,
                       earliest - lag(latest) OVER (PARTITION BY bidder ORDER BY earliest) AS pause
                FROM bid GROUP BY bidder, slot(date_time, 10)
            )
        ) GROUP BY bidder, pauses
    """,
    "q14": """
        FROM (
            SELECT auction, bidder, price * 0.908 AS price,
                   CASE WHEN hour(date_time) IN (7, 19) THEN 'otherTime'
                        WHEN hour(date_time) BETWEEN 8 AND 18 THEN 'dayTime'
                        ELSE 'nightTime' END AS bid_time_type,
                   date_time, extra
            FROM bid
        ) WHERE price > 1000000 AND price < 50000000
    """,
    "q20": """
        SELECT bid.* RENAME (date_time AS bid_date_time, extra AS bid_extra),
               item.* EXCLUDE (id) RENAME (date_time AS auction_date_time, extra AS auction_extra)
        FROM bid, auction AS item WHERE bid.auction = item.id AND category = 10
    """,
    "q21": """
        SELECT auction, bidder, price, channel,
               coalesce((place - 1)::VARCHAR, regexp_extract(url, '(?:^|&)channel_id=([^&]*)', 1))
               AS channel_id
        FROM (
            SELECT *, list_position(['apple', 'google', 'facebook', 'baidu'], lower(channel))
                      AS place
            FROM bid
        ) WHERE place IS NOT NULL OR contains('&' || url, '&channel_id=')
    """,
    "q22": """
        SELECT auction, bidder, price, channel, path[4] AS dir1, path[5] AS dir2, path[6] AS dir3
        FROM (SELECT *, split(url, '/') AS path FROM bid)
    """,
    "tumble": """
        SELECT auction, slot(date_time, 10) AS window_start,
               count(*) AS bids, max(price) AS max_price
        FROM bid GROUP BY ALL
    """,
}

TABLES = {
    "person": """id BIGINT, name TEXT, email_address TEXT, credit_card TEXT, city TEXT, state TEXT,
        date_time TIMESTAMP, extra TEXT""",
    "auction": """id BIGINT, item_name TEXT, description TEXT, initial_bid BIGINT, reserve BIGINT,
        date_time TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra TEXT""",
    "bid": """auction BIGINT, bidder BIGINT, price BIGINT, channel TEXT, url TEXT,
        date_time TIMESTAMP, extra TEXT""",
}


def script(query: str, data: Path) -> str:
    """Defines the view `answer`. `data` is a folder of tables, or a glob of such folders."""
    statements = ["CREATE MACRO slot(t, s) AS epoch_ms(epoch_ms(t) - epoch_ms(t) % (1000 * s))"]
    for table, columns in TABLES.items():
        types = dict(column.split() for column in columns.split(","))
        rows = read_json([data / f"{table}.jsonl"], types)
        statements.append(f"CREATE VIEW {table} AS FROM {rows}")
    return ";".join([*statements, f"CREATE VIEW answer AS {QUERIES[query]}"])
