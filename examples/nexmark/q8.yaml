# Nexmark's new sellers: people who joined and opened an auction in the same ten seconds.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q8
spec:
  parameters:
    data: {type: string}
    output: {type: string}
  steps:
    - name: people
      source:
        file: {path: $(data)/person.jsonl}
        schema: >-
          id bigint, name string, email_address string, credit_card string, city string,
          state string, date_time timestamp, extra string
        eventTime: {column: date_time}
    - name: joined
      aggregate:
        window: {tumbling: 10s}
        by: id, name
        compute: count(*) as times
    - name: auctions
      source:
        file: {path: $(data)/auction.jsonl}
        schema: >-
          id bigint, item_name string, description string, initial_bid bigint, reserve bigint,
          date_time timestamp, expires timestamp, seller bigint, category bigint, extra string
        eventTime: {column: date_time}
    - name: sellers
      aggregate:
        window: {tumbling: 10s}
        by: seller
        compute: count(*) as auctions
    - name: new_sellers
      from: [joined, sellers]
      join:
        match: joined.id = sellers.seller
        window: {tumbling: 10s}
        select: joined.id, joined.name, joined.window_start as starttime
    - name: output
      sink:
        file: {path: $(output)}
