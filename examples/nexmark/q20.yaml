# Nexmark's bids of one category, each with its auction. The join keeps every bid.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q20
spec:
  parameters:
    data: {type: string}
    output: {type: string}
  steps:
    - name: auctions
      source:
        file: {path: $(data)/auction.jsonl}
        schema: >-
          id bigint, item_name string, description string, initial_bid bigint, reserve bigint,
          date_time timestamp, expires timestamp, seller bigint, category bigint, extra string
    - name: items
      filter: category = 10
    - name: bids
      source:
        file: {path: $(data)/bid.jsonl}
        schema: >-
          auction bigint, bidder bigint, price bigint, channel string, url string,
          date_time timestamp, extra string
    - name: expanded
      from: [bids, items]
      join:
        match: bids.auction = items.id
        within: forever
        select: >-
          auction, bidder, price, channel, url,
          bids.date_time as bid_date_time, bids.extra as bid_extra,
          item_name, description, initial_bid, reserve, items.date_time as auction_date_time,
          expires, seller, category, items.extra as auction_extra
    - name: output
      sink:
        file: {path: $(output)}
