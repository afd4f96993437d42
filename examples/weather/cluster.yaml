apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: weather
spec:
  parameters:
    mqtt: {default: "mqtt://mosquitto:1883"}
    kafka: {default: "kafka:9092"}
    topic: {default: daily-weather}
  regions:
    daily:
      width: 2
      placement: {tags: [weather]}      # nodes labelled tag.millrace.dev/weather=true
  steps:
    - name: readings
      source:
        mqtt: {url: $(mqtt), topics: [weather/+]}
        schema: station string, temp double, at timestamp
        eventTime: {column: at}
    - name: daily
      region: daily
      aggregate:
        window: {tumbling: 1d}
        by: station
        compute: min(temp) as low, avg(temp) as mean, max(temp) as high
    - name: report
      sink:
        kafka: {brokers: [$(kafka)], topic: $(topic), key: station}
