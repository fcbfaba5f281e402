{{- define "topogate.webhookMetadata" -}}
{{ include "topogate.clusterMetadata" (list . "topogate") }}
{{- if eq .Values.certificates.source "cert-manager" }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/topogate-tls
{{- end }}
{{- end }}

{{/* What every webhook shares: (list ROOT REACH PATH). */}}
{{- define "topogate.webhookCommon" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ $root.Values.webhook.timeoutSeconds }}
clientConfig:
  service: {namespace: {{ $root.Release.Namespace }}, name: topogate, port: {{ $root.Values.service.port }}, path: {{ last . }}}
  {{- if eq $root.Values.certificates.source "chart" }}
  caBundle: {{ index (include "topogate.certificates" $root | fromJson) "topogate-tls" "ca.crt" }}
  {{- end }}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ toJson (index . 1).exemptNamespaces }}
{{- end }}

{{- if .Values.webhook.enabled }}
{{- $policy := include "topogate.policy" . | fromJson }}
{{- $reach := $policy.reach }}
{{- $admit := include "topogate.webhookCommon" (list . $reach "/admit") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "topogate.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: pods.topogate.io
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    {{- $admit | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers, pods/resize, pods/status]
    matchConditions:
      - name: gpu-or-rdma-pod
        expression: |-
          {{- include "topogate.podChanges" . | nindent 10 }} &&
          {{- include "topogate.podIsRelated" $reach | nindent 10 }}
  - name: bindings.topogate.io
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    {{- $admit | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
    matchConditions:
      - name: adds-a-network-or-a-label
        expression: |-
          {{ include "topogate.networkKeys" . }}.exists(k,
            k in object.metadata.?annotations.orValue({})) ||
          object.metadata.?labels.orValue({}).exists(k, !k.startsWith("topology.kubernetes.io/"))
  {{- if or $policy.allPods $reach.nodeSelectorKeys }}
  - name: other-pods.topogate.io
    failurePolicy: {{ .Values.webhook.otherPodsFailurePolicy }}
    {{- $admit | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers, pods/resize, pods/status]
    matchConditions:
      - name: a-gate-may-match
        expression: |-
          ({{ include "topogate.allPodsApplies" $policy.allPods }}
          {{- if $reach.nodeSelectorKeys }} || oldObject == null && has(object.spec.nodeName){{ end }}) &&
          {{- include "topogate.podChanges" . | nindent 10 }} &&
          !{{ include "topogate.podIsRelated" $reach | indent 10 | trim }}
  {{- end }}
  {{- $workloads := .Files.Get "files/workloads.yaml" | fromYamlArray }}
  # Judging templates only makes a mistake show sooner: their pods are judged in any case.
  - name: workloads.topogate.io
    failurePolicy: Ignore
    {{- $admit | nindent 4 }}
    rules:
      {{- range $workloads }}
      - {apiGroups: [{{ .group }}], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: {{ toJson .resources }}}
      {{- end }}
    matchConditions:
      - name: gpu-or-rdma-template
        expression: |-
          (oldObject == null || object.spec != oldObject.spec) && [object.spec].exists(s, (
            {{- range $workloads }}
            request.resource.group == {{ toJson .group }} && request.resource.resource in {{ toJson .resources }} ?
              {{ .templates }} :
            {{- end }}
            []).exists(p,
            {{- with $policy.allPods }}
            {{ include "topogate.allPodsApplies" . }} ||
            {{- end }}
            {{- include "topogate.related" $reach | nindent 12 }}))
{{- if or $policy.placement.routeTo $policy.placement.schedulingGate }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "topogate.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: pods.topogate.io
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    {{- include "topogate.webhookCommon" (list . $reach "/mutate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    matchConditions:
      - name: gpu-or-rdma-pod
        expression: |-
          {{- include "topogate.podIsRelated" $reach | nindent 10 }}
{{- end }}
{{- end }}
