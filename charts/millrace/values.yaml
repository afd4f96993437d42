# The image of the controller, and of every job that names no other.
image:
  # Build it from the Dockerfile, and push or load it where the cluster finds it.
  repository: millrace
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets. They must exist in this namespace and in that of each job.
  pullSecrets: []

# The rest concerns the controller's pod alone.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
nodeSelector: {}
tolerations: []
