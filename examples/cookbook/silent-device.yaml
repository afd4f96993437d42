# Reports each device that has sent nothing for a while.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: silent-device
spec:
  parameters:
    mqtt: {default: "mqtt://mosquitto:1883"}
    silence: {default: 5m}
  steps:
    - name: heartbeats
      source:
        mqtt: {url: $(mqtt), topics: [devices/+/heartbeat]}
        format: raw
        metadata: {topic: topic, heard: timestamp}
    - name: sessions
      aggregate:
        window: {session: $(silence)}
        by: topic_level(topic, 2) as device
        compute: max(heard) as last_heard
    - name: silent
      select: device, last_heard
    - name: alerts
      sink:
        mqtt: {url: $(mqtt), topic: alerts/silent}
