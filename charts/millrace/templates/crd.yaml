{{- /*
Helm never upgrades what is in crds/, so the definition is a template. It is kept on uninstall,
since deleting it would delete every job.
*/}}
{{- $definition := .Files.Get "generated/streamjob.yaml" | fromYaml }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- $_ := set $definition.metadata "labels" (include "millrace.labels" . | fromYaml) }}
{{ toYaml $definition }}
