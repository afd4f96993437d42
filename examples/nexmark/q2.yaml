# Nexmark's selection.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q2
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
    - name: chosen
      filter: auction % 123 = 0
    - name: prices
      select: auction, price
    - name: output
      sink:
        file: {path: $(output)}
