{{/*
The names that the second scheduler answers to, as a JSON list: (list ROOT NAME PLACEMENT).

A pod's scheduler cannot be changed, and the replicas route by the old policy until the kubelet brings
the new one. So it keeps every name that it has had, and once disabled it runs on while it may be needed.
*/}}
{{- define "topogate.schedulerNames" -}}
{{- $root := first . }}{{ $namespace := $root.Release.Namespace -}}
{{- if not (hasKey $root "topogateSchedulers") -}}
  {{- $former := list -}}
  {{- if lookup "apps/v1" "Deployment" $namespace "topogate-scheduler" -}}
    {{- range (lookup "v1" "ConfigMap" $namespace "topogate-scheduler").data -}}
      {{- range (fromYaml .).profiles }}{{ $former = append $former .schedulerName }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- $former = without $former "default-scheduler" -}}

  {{- $names := list -}}
  {{- if $root.Values.scheduler.enabled -}}
    {{- $names = concat (list (index . 1)) ($root.Values.scheduler.formerNames | default list) $former -}}
  {{- else if $former -}}
    {{- $needed := has (last .).routeTo $former -}}
    {{- $installed := get ((lookup "v1" "ConfigMap" $namespace "topogate-policy").data | default dict) "policy.yaml" -}}
    {{- range $former -}}
      {{- $needed = or $needed (regexMatch (printf `routeTo["']?\s*:\s*["']?%s([^-.\w]|$)` (regexQuoteMeta .)) $installed) -}}
    {{- end -}}
    {{- if not $needed -}}
      {{- range (lookup "v1" "Pod" "" "").items -}}
        {{- if and (not .spec.nodeName) (has .spec.schedulerName $former) }}{{ $needed = true }}{{ end -}}
      {{- end -}}
    {{- end -}}
    {{- if $needed }}{{ $names = $former }}{{ end -}}
  {{- end -}}
  {{- $_ := set $root "topogateSchedulers" (uniq $names) -}}
{{- end -}}
{{- toJson $root.topogateSchedulers -}}
{{- end }}
