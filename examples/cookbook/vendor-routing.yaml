# Tells vendors apart by the shape of their JSON, and gives each a topic.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: vendor-routing
spec:
  parameters:
    mqtt: {default: "mqtt://mosquitto:1883"}
  steps:
    - name: messages
      source:
        mqtt: {url: $(mqtt), topics: [gateway/uplink]}
    - name: recognised
      select: >-
        doc,
        case
          when doc->>'maker' = 'acme' then 'acme'
          when doc->'header'->'serial' is not null then 'borealis'
          when json_typeof(doc) = 'array' then 'cobalt'
          else 'unknown'
        end as vendor
    - name: routed
      sink:
        mqtt: {url: $(mqtt), topicFrom: "'vendors/' || vendor"}
        value: doc
