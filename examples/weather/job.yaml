apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: weather
spec:
  parameters:
    readings: {default: readings/*.csv}
    lag: {default: 1h}                  # how far out of order one file may be
  steps:
    - name: readings
      source:
        file: {path: $(readings)}
        csv: {nulls: [NA]}
        schema: origin string, temp double, time_hour timestamp
        eventTime: {column: time_hour, lag: $(lag)}
    - name: daily
      aggregate:
        window: {tumbling: 1d}
        by: origin as station
        compute: min(temp) as low, avg(temp) as mean, max(temp) as high
    - name: report
      sink:
        print: {}
