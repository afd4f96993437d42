# Nexmark's highest bid of every ten seconds. As in the original, both ends of a window count.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q7
spec:
  parameters:
    data: {type: string}
    output: {type: string}
  steps:
    - name: bids
      source:
        file: {path: $(data)/bid.jsonl}
        schema: >-
          auction bigint, bidder bigint, price bigint, channel string, url string,
          date_time timestamp, extra string
        eventTime: {column: date_time}
    - name: peaks
      aggregate:
        window: {tumbling: 10s}
        compute: max(price) as price
    - name: highest
      from: [bids, peaks]
      join:
        match: >-
          bids.price = peaks.price
          and bids.date_time between peaks.window_start and peaks.window_end
        within: 10s
        select: bids.auction, bids.price, bids.bidder, bids.date_time, bids.extra
    - name: output
      sink:
        file: {path: $(output)}
