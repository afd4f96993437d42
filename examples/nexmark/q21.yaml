# Nexmark's channel ids, from the channel's name or else from the URL.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: nexmark-q21
spec:
  parameters:
    data: {type: string}
    output: {type: string}
  steps:
    - name: bids
      source:
        file: {path: $(data)/bid.jsonl}
        schema: >-
          auction bigint, bidder bigint, price bigint, channel string, url string,
          date_time timestamp, extra string
    - name: with_ids
      select: >-
        auction, bidder, price, channel,
        case lower(channel)
          when 'apple' then '0' when 'google' then '1' when 'facebook' then '2' when 'baidu' then '3'
          else regexp_extract(url, '(&|^)channel_id=([^&]*)', 2)
        end as channel_id
    - name: known
      filter: channel_id is not null
    - name: output
      sink:
        file: {path: $(output)}
