apiVersion: v2
name: millrace
description: Runs stream-processing jobs that are written as StreamJob resources
type: application
version: 0.1.0
appVersion: 0.1.0
# Earlier versions ignore matchLabelKeys, by which workers are spread.
kubeVersion: ">=1.27.0-0"
