# The bids and top price of each Nexmark auction, every ten seconds.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-tumble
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
    - name: windows
      aggregate:
        window: {tumbling: 10s}
        by: auction
        compute: count(*) as bids, max(price) as max_price
    - name: results
      select: auction, window_start, bids, max_price
    - name: output
      sink:
        file: {path: $(output)}
