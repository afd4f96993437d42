# Alerts when a sensor becomes too hot, and when it has cooled down again.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: state-change
spec:
  parameters:
    mqtt: {default: "mqtt://mosquitto:1883"}
    limit: {type: double, default: "80"}
  steps:
    - name: readings
      source:
        mqtt: {url: $(mqtt), topics: [plant/temperature]}
        schema: sensor string, celsius double
    - name: states
      select: >-
        *, celsius > $limit as hot,
        lag(celsius > $limit, 1, false) over (partition by sensor) as was_hot
    - name: changes
      filter: hot != was_hot
    - name: alerts
      sink:
        mqtt: {url: $(mqtt), topic: alerts/temperature}
