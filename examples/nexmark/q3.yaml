# Nexmark's local item suggestion: who sells in one category, in three states.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q3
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
    - name: locals
      filter: state in ('or', 'id', 'ca')
    - name: auctions
      source:
        file: {path: $(data)/auction.jsonl}
        schema: >-
          id bigint, item_name string, description string, initial_bid bigint, reserve bigint,
          date_time timestamp, expires timestamp, seller bigint, category bigint, extra string
    - name: items
      filter: category = 10
    - name: suggestions
      from: [items, locals]
      join:
        match: items.seller = locals.id
        within: forever
        select: locals.name, locals.city, locals.state, items.id
    - name: output
      sink:
        file: {path: $(output)}
