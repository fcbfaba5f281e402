{{/* Runs `topogate uninstall` under an account of its own: (list ROOT NAME EVENTS FLAGS). */}}
{{- define "topogate.uninstallHook" -}}
{{- $root := first . }}{{ $name := index . 1 }}{{ $events := index . 2 }}{{ $flags := last . -}}
{{- $whole := not (has "--only-resume" $flags) -}}
{{- $hook := include "topogate.hookAnnotations" (list $events 0) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "topogate.metadata" (list $root $name) | nindent 2 }}
  {{- $hook | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "topogate.clusterMetadata" (list $root $name) | nindent 2 }}
  {{- $hook | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, patch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, patch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, mpijobs, tfjobs, jaxjobs, xgboostjobs, paddlejobs], verbs: [list, patch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list, patch]}
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [list, patch]}
{{- if $whole }}
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete, create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [topogate]
    verbs: [get]
  - {apiGroups: [apps], resources: [deployments], resourceNames: [topogate], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [topogate-plans], verbs: [delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [topogate, topogate-scheduler], verbs: [delete]}
{{- end }}
---
{{ include "topogate.binding" (dict "root" $root "role" $name) | fromYaml | merge (dict "metadata" (fromYaml $hook)) | toYaml }}
---
{{ include "topogate.hookJob" (list $root $name $events) }}
          args: {{ concat (list "uninstall" (print "--namespace=" $root.Release.Namespace)) $flags | toJson }}
      serviceAccountName: {{ $name }}
{{- end }}

{{- $policy := include "topogate.policy" . | fromJson }}
{{- $flags := list }}
{{- range $policy.schedulers }}{{ $flags = append $flags (print "--scheduler=" .) }}{{ end }}
# It runs when the webhooks, the replicas and their rights are gone, so nothing undoes its work.
{{ include "topogate.uninstallHook" (list . "topogate-uninstall" "post-delete" $flags) }}
{{- if eq (toString $policy.placement.requeue) "false" }}
---
# The server may just have lost the right to resume what it had suspended.
{{ include "topogate.uninstallHook" (list . "topogate-resume" "post-upgrade,post-rollback" (list "--only-resume")) }}
{{- end }}
