apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "millrace.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "millrace.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{- include "millrace.labels" . | nindent 4 }}
rules:
  - apiGroups: [millrace.dev]
    resources: [streamjobs]
    verbs: [list, watch]
  - apiGroups: [millrace.dev]
    resources: [streamjobs/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, patch]
  # Some clusters require `delete` of whoever gives a claim an owner, as `onDelete: Delete` does.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch, delete]
  # Composites and parameters.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  # Each job's token. The Secrets that a job names are read by its pods alone.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  # To say why a job is not ready.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{- include "millrace.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "millrace.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "millrace.name" . }}
    namespace: {{ .Release.Namespace }}
