# Nexmark's hot items: every two seconds, the auctions with the most bids in the last ten.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q5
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
    - name: counts
      aggregate:
        window: {sliding: 10s, every: 2s}
        by: auction
        compute: count(*) as num
    - name: hottest
      sort:
        window: {tumbling: 2s}
        order: num desc
        limit: 1
        ties: true
    - name: results
      select: auction, num
    - name: output
      sink:
        file: {path: $(output)}
