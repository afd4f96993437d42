# Copies a Kafka topic to MQTT, byte for byte.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: bridge
spec:
  parameters:
    kafka: {default: "kafka:9092"}
    topic: {default: daily-weather}
    mqtt: {default: "mqtt://mosquitto:1883"}
  steps:
    - name: messages
      source:
        kafka: {brokers: [$(kafka)], topics: [$(topic)]}
        format: raw
    - name: bridged
      sink:
        mqtt: {url: $(mqtt), topic: bridged}
        format: raw
