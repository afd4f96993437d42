# Adds to each order its customer, from a table that Debezium copies to Kafka.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: debezium-orders
spec:
  parameters:
    kafka: {default: "kafka:9092"}
    orders: {default: orders}
    customers: {default: shop.public.customers}
    enriched: {default: enriched-orders}
  steps:
    - name: orders
      source:
        kafka: {brokers: [$(kafka)], topics: [$(orders)]}
        schema: id bigint, customer bigint, total double
    - name: customers
      source:
        kafka: {brokers: [$(kafka)], topics: [$(customers)]}
        schema: op string, after struct<name string, tier string>
        keySchema: id bigint
        metadata: {id: key.id}
    - name: enriched
      from: [orders, customers]
      join:
        match: orders.customer = customers.id
        kind: left
        table: {deleteWhen: customers.op = 'd'}
        select: orders.*, customers.after.name as name, customers.after.tier as tier
    - name: output
      sink:
        kafka: {brokers: [$(kafka)], topic: $(enriched), key: id}
