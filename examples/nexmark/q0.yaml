# Nexmark's pass-through.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q0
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
    - name: results
      select: auction, bidder, price, date_time, extra
    - name: output
      sink:
        file: {path: $(output)}
