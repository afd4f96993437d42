# checker.py says what this job must write. $brokers is filled in before it is applied.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata: {name: chaos}
spec:
  width: 3
  checkpoint: {interval: 500ms}
  files:
    - {path: opt/files, claim: files, writable: true}
  steps:
    - name: orders
      source:
        kafka: {brokers: &brokers $brokers, topics: [orders]}
        schema: &order seq bigint, shop bigint, amount bigint, ms bigint
        eventTime: &time {column: to_timestamp_millis(ms), lag: 100ms, idleAfter: never}
    - name: payments
      source:
        kafka: {brokers: *brokers, topics: [payments]}
        schema: seq bigint, paid bigint, ms bigint
        eventTime: *time

    - name: sums
      from: [orders]
      aggregate:
        window: {tumbling: 500ms}
        by: shop
        compute: min(ms) / 500 as slot, count(*) as orders, sum(amount) as total, max(seq) as seq
    - {name: trimmed, select: "shop, slot, orders, total, seq"}
    - name: write_sums
      sink:
        kafka:
          brokers: *brokers
          topic: sums
          key: shop
          # So that a transaction which is left open stalls the run, instead of timing out.
          properties: &patient {transaction.timeout.ms: "600000"}

    - name: paid
      from: [orders, payments]
      join:
        match: orders.seq = payments.seq
        kind: left
        within: 2s
        select: orders.seq, amount, coalesce(paid, 0) as paid
    - name: write_paid
      sink:
        kafka: {brokers: *brokers, topic: paid, key: seq, properties: *patient}
    - {name: file_paid, from: [paid], sink: {file: {path: opt/files}}}

    # Neither state nor a shuffle lies on this path, so it stages positions instead of rows.
    - name: orders_again
      source:
        kafka: {brokers: *brokers, topics: [orders]}
        schema: *order
    - {name: kept, filter: seq % 3 <> 0}
    - {name: shares, select: "seq, 1000 / amount as share"}
    - name: write_shares
      sink:
        kafka: {brokers: *brokers, topic: shares, key: seq, properties: *patient}
