# Nexmark's calculation, without the column that needs a function of the user's own.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q14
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
    - name: in_euros
      select: >-
        auction, bidder, price * 0.908 as price,
        case
          when hour(date_time) between 8 and 18 then 'dayTime'
          when hour(date_time) <= 6 or hour(date_time) >= 20 then 'nightTime'
          else 'otherTime'
        end as bid_time_type,
        date_time, extra
    - name: dear
      filter: price > 1000000 and price < 50000000
    - name: output
      sink:
        file: {path: $(output)}
