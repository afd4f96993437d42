# Nexmark's user sessions: how many bids each bidder makes without a pause of over ten seconds.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q11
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
    - name: sessions
      aggregate:
        window: {session: 10s}
        by: bidder
        compute: count(*) as bid_count
    - name: results
      select: bidder, bid_count, window_start as starttime, window_end as endtime
    - name: output
      sink:
        file: {path: $(output)}
