{{/* The metadata of a namespaced object: (list ROOT NAME). */}}
{{- define "topogate.metadata" -}}
namespace: {{ (first .).Release.Namespace }}
{{ include "topogate.clusterMetadata" . }}
{{- end }}

{{- define "topogate.clusterMetadata" -}}
name: {{ last . }}
labels:
  app.kubernetes.io/part-of: topogate
{{- end }}

{{/* Not empty if Helm can read the cluster, which it cannot under `helm template`. */}}
{{- define "topogate.seesCluster" -}}
{{ if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{/* Without the cluster the chart cannot find its certificates again, so it makes none unasked. */}}
{{- define "topogate.certificateSource" -}}
{{- if ne .Values.certificates.source "auto" }}{{ .Values.certificates.source }}
{{- else if include "topogate.seesCluster" . }}chart
{{- else }}cert-manager
{{- end }}
{{- end }}

{{/* The files of the policy's volume: (list ROOT NAME). */}}
{{- define "topogate.policyConfigMap" -}}
{{- $policy := include "topogate.policy" (first .) | fromJson -}}
apiVersion: v1
kind: ConfigMap
data:
  {{- merge (dict "policy.yaml" $policy.text) (first .).Values.policyFiles | toYaml | nindent 2 }}
metadata: {{- include "topogate.metadata" . | nindent 2 }}
{{- end }}

{{- define "topogate.host" -}}
topogate.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "topogate.image" -}}
{{- with .Values.image -}}
image: {{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Passes the restricted Pod Security profile. */}}
{{- define "topogate.securityContext" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Where the replicas of a Deployment run: (list ROOT NAME). */}}
{{- define "topogate.podPlacement" -}}
{{- $values := (first .).Values -}}
serviceAccountName: {{ last . }}
priorityClassName: {{ quote $values.priorityClassName }}
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
{{- $own := dict "matchLabels" (dict "app.kubernetes.io/name" (last .)) }}
{{- $apart := list }}
{{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  {{- $apart = append $apart (dict "weight" 100 "podAffinityTerm" (dict "topologyKey" . "labelSelector" $own)) }}
{{- end }}
{{- $affinity := dict "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" $apart) }}
{{- range $key, $value := $values.affinity }}{{ $_ := set $affinity $key $value }}{{ end }}
affinity: {{- toYaml $affinity | nindent 2 }}
{{- with $values.topologySpreadConstraints }}
topologySpreadConstraints:
  {{- range . }}
  - {{ ternary . (merge (dict "labelSelector" $own) .) (hasKey . "labelSelector") | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A pod's metadata: (list ROOT NAME ANNOTATIONS). The chart's own keys win. */}}
{{- define "topogate.podMetadata" -}}
{{- $values := (first .).Values -}}
labels: {{ merge (dict "app.kubernetes.io/name" (index . 1)) ($values.podLabels | default dict) | toJson }}
{{- with merge (last .) ($values.podAnnotations | default dict) }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* (list ROOT NAME) */}}
{{- define "topogate.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "topogate.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{ last . }}}
{{- end }}

{{/* Binds a role to one of the chart's accounts. With a namespace it is a RoleBinding. */}}
{{- define "topogate.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata:
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- include "topogate.clusterMetadata" (list .root (.name | default .role)) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind | default "ClusterRole" }}, name: {{ quote .role }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account | default .role }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}
