{{/*
What the gates reach, as JSON, each in the form that topogate.related takes: (list ROOT POLICY).
  all       of every gate, and whatever else is a GPU or RDMA pod
  enforced  of the enforcing gates, with `namespaces` and `selector`; gates alike in those share one
  gates     each gate's `match`, `namespaces` and whether it `enforces`
*/}}
{{- define "topogate.reaches" -}}
{{- $files := (first .).Files }}{{ $policy := last . -}}
{{- $fabric := dict }}{{ $gates := list -}}
{{- range regexSplit "(?m)^---([ \t\r].*)?$" $policy.text -1 -}}
  {{- $document := fromYaml . | default dict -}}
  {{- range $document.items | default (list $document | compact) -}}
    {{- $spec := .spec | default dict }}{{ $match := $spec.match | default dict -}}
    {{- if eq .kind "GpuFabric" }}{{ $fabric = $spec }}{{ else -}}
      {{- $gates = append $gates (dict "match" $match "namespaces" ($match.namespaces | default (list "*"))
            "enforces" (eq ($spec.mode | default "enforce") "enforce")) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- $preset := get ($files.Get "files/presets.yaml" | fromYaml) (toString $fabric.preset) | default dict -}}
{{- $knownRdma := $files.Get "files/rdma-names.yaml" | fromYamlArray -}}
{{- $rdma := ($fabric.rdma).resources | default (prepend ($preset.resources | default list) "rdma/*") | concat $knownRdma -}}
{{- range ($fabric.rdma).deviceClasses }}{{ $rdma = append $rdma (print "deviceclass.resource.kubernetes.io/" .) }}{{ end -}}
{{- $gpus := $files.Get "files/gpu-names.yaml" | fromYamlArray | concat $policy.gpus -}}
{{- range ($fabric.gpus).deviceClasses }}{{ $gpus = append $gpus (print "deviceclass.resource.kubernetes.io/" .) }}{{ end -}}

{{- $all := merge (dict "hostPaths" true "runtimeDevices" true "resources" (concat $policy.reach.resources $knownRdma | uniq)) $policy.reach -}}
{{- $enforced := dict -}}
{{- range $gates -}}
  {{- if .match.nodeSelectorKeys }}{{ $_ := set $all "resources" (concat $all.resources $gpus | uniq) }}{{ end -}}
{{- end -}}
{{- range $gates }}{{ if .enforces -}}
  {{- $match := .match }}{{ $key := toJson (list .namespaces $match.namespaceSelector) -}}
  {{- $reach := get $enforced $key | default (dict "namespaces" .namespaces "selector" $match.namespaceSelector "resources" list "nodeSelectorKeys" list) -}}
  {{- $resources := $match.resources | default list }}{{ $keys := $match.nodeSelectorKeys | default list -}}
  {{- if $match.allPods }}{{ $resources = $all.resources }}{{ $keys = $all.nodeSelectorKeys }}{{ end -}}
  {{- if or $match.gpus $match.nodeSelectorKeys }}{{ $resources = concat $resources $gpus }}{{ end -}}
  {{- if regexMatch (printf "^%s$" (include "topogate.alternatives" $resources)) "nvidia.com/gpu" | or $match.allPods -}}
    {{- $_ := set $reach "runtimeDevices" true -}}
  {{- end -}}
  {{- if or $match.allPods (ne (toString $match.rdma) "false") -}}
    {{- $resources = concat $resources $rdma }}{{ $_ := set $reach "hostPaths" true }}{{ $_ := set $reach "networks" $all.networks -}}
  {{- end -}}
  {{- $_ := set $reach "resources" (concat $reach.resources $resources | uniq) -}}
  {{- $_ := set $reach "nodeSelectorKeys" (concat $reach.nodeSelectorKeys $keys | uniq) -}}
  {{- $_ := set $enforced $key $reach -}}
{{- end }}{{ end -}}
{{- $ordered := list }}{{ range $enforced }}{{ $ordered = append $ordered . }}{{ end -}}
{{- dict "all" $all "enforced" $ordered "gates" $gates | toJson -}}
{{- end }}
