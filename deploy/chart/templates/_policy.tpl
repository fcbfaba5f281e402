{{/*
What the chart needs to know of the policy, as JSON:
  text       the file that the server reads
  placement  the GpuFabric's spec.placement
  gpus       the GPU resources
  reach      what makes a pod a GPU or RDMA pod; the server gets it as --webhook-reach
  allPods    for each gate with allPods, its namespaces (empty: all)
*/}}
{{- define "topogate.policy" -}}
{{- $text := .Values.policy | default (.Files.Get "files/default-policy.yaml") | trimPrefix "\ufeff" -}}
{{- $fabric := dict }}{{ $gates := list }}{{ $parts := list -}}
{{- range $index, $part := regexSplit "(?m)^---([ \t\r].*)?$" $text -1 -}}
  {{- $document := fromYaml $part | default dict -}}
  {{- with $document.Error }}{{ fail (printf "policy, document %d: %s" (add1 $index) .) }}{{ end -}}
  {{- if eq (toString $document.kind) "GpuFabric" -}}
    {{- $fabric = $document -}}
    {{- with $.Values.placement -}}
      {{- $spec := $fabric.spec | default dict -}}
      {{- $placement := $spec.placement | default dict -}}
      {{- range $key, $value := . }}{{ $_ := set $placement $key $value }}{{ end -}}
      {{- $part = printf "\n%s\n" (set $fabric "spec" (set $spec "placement" $placement) | toYaml) -}}
    {{- end -}}
  {{- else if eq (toString $document.kind) "GpuTopologyGate" -}}
    {{- $gates = append $gates ((($document.spec).match) | default dict) -}}
  {{- else if $document -}}
    {{- fail (printf "policy, document %d: the kind is %v, not GpuFabric or GpuTopologyGate" (add1 $index) $document.kind) -}}
  {{- end -}}
  {{- $parts = append $parts $part -}}
{{- end -}}
{{- if not $fabric }}{{ fail "policy: it has no GpuFabric; files/default-policy.yaml shows one" }}{{ end -}}

{{- $spec := $fabric.spec | default dict -}}
{{- $gpus := ($spec.gpus).resources | default (list "nvidia.com/gpu") -}}
{{- $resources := concat $gpus (($spec.rdma).resources | default list) -}}
{{- $networks := ($spec.rdma).networks | default list -}}
{{- $keys := list }}{{ $allPods := list -}}
{{- range $gates -}}
  {{- $resources = concat $resources (.resources | default list) -}}
  {{- $keys = concat $keys (.nodeSelectorKeys | default list) -}}
  {{- if include "topogate.isTrue" .allPods }}{{ $allPods = append $allPods (.namespaces | default list) }}{{ end -}}
{{- end -}}
{{- $exempt := list "gpu-operator" "nvidia-network-operator" "topogate" -}}
{{- if kindIs "slice" $spec.exemptNamespaces }}{{ $exempt = $spec.exemptNamespaces }}{{ end -}}
{{- $reach := dict
      "resources" (uniq $resources)
      "networks" (uniq $networks)
      "nodeSelectorKeys" (uniq $keys)
      "allPods" (and (not (empty $allPods)) (eq .Values.webhook.otherPodsFailurePolicy "Fail"))
      "exemptNamespaces" (concat (list "kube-system" .Release.Namespace) $exempt | uniq) -}}
{{- dict "text" (ternary $text (join "---" $parts | trimPrefix "\n") (empty .Values.placement)) "placement" ($spec.placement | default dict) "gpus" $gpus
      "reach" $reach "allPods" $allPods | toJson -}}
{{- end }}

{{/* Not empty for true and for "true", as the server reads a quoted boolean. */}}
{{- define "topogate.isTrue" -}}
{{ if eq (toString . | lower) "true" }}true{{ end }}
{{- end }}
