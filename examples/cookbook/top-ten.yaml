# Every minute, the ten most viewed pages of the last five.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: top-ten
spec:
  parameters:
    views: {default: views.csv}
  steps:
    - name: views
      source:
        file: {path: $(views)}
        schema: page string, at timestamp
        eventTime: {column: at}
    - name: counts
      aggregate:
        window: {sliding: 5m, every: 1m}
        by: page
        compute: count(*) as views
    - name: top_ten
      sort:
        window: {tumbling: 1m}
        order: views desc, page
        limit: 10
        rank: place
    - name: output
      sink: {print: {}}
