# Finds a payment under 1 whose card's very next one, within a minute, is over 500.
apiVersion: millrace.dev/v1alpha1
kind: StreamJob
metadata:
  name: card-testing
spec:
  parameters:
    payments: {default: payments.csv}
  steps:
    - name: payments
      source:
        file: {path: $(payments)}
        schema: card string, amount decimal(12, 2), at timestamp
        eventTime: {column: at, lag: 30s}
    - name: with_previous
      select: >-
        *, lag(amount) over (partition by card) as previous_amount,
        lag(at) over (partition by card) as previous_at
    - name: suspicious
      filter: previous_amount < 1 and amount > 500 and at <= previous_at + interval '1 minute'
    - name: alerts
      sink: {print: {}}
