{{- $policy := include "topogate.policy" . | fromJson -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "topogate.metadata" (list . "topogate-policy") | nindent 2 }}
data:
  {{- merge (dict "policy.yaml" $policy.text "webhook-reach.json" (toJson $policy.reach)) .Values.policyFiles | toYaml | nindent 2 }}
  {{- with .Values.webhook.clientCA }}
  webhook-client-ca.crt: {{ quote . }}
  {{- end }}
---
# What a replica starts with if an edit by hand has broken the one above.
{{ include "topogate.policyConfigMap" (list . "topogate-fallback-policy") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "topogate.metadata" (list . "topogate") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: topogate}
  template:
    metadata: {{- include "topogate.podMetadata" (list . "topogate" dict) | nindent 6 }}
    spec:
      {{- include "topogate.podPlacement" (list . "topogate") | nindent 6 }}
      terminationGracePeriodSeconds: 45
      containers:
        - name: topogate
          {{- include "topogate.image" . | nindent 10 }}
          args:
            - serve
            - --listen=:8443
            - --namespace={{ .Release.Namespace }}
            - --shutdown-delay=5s # until the Service has stopped sending here
            - --tls-cert=/etc/topogate/tls/tls.crt
            - --tls-key=/etc/topogate/tls/tls.key
            - --client-ca=/etc/topogate/tls/ca.crt
            - --policy=/etc/topogate/policy/policy.yaml
            - --fallback-policy=/etc/topogate/fallback-policy/policy.yaml
            - --webhook-reach=/etc/topogate/policy/webhook-reach.json
            - --metrics-token=/etc/topogate/metrics/token
            {{- if .Values.webhook.clientCA }}
            - --webhook-client-ca=/etc/topogate/policy/webhook-client-ca.crt
            {{- end }}
            {{- range .Values.rbac.configMapNamespaces }}
            - {{ print "--config-map-namespace=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          {{- include "topogate.securityContext" . | nindent 10 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/topogate/tls, readOnly: true}
            - {name: policy, mountPath: /etc/topogate/policy, readOnly: true}
            - {name: fallback-policy, mountPath: /etc/topogate/fallback-policy, readOnly: true}
            - {name: metrics, mountPath: /etc/topogate/metrics, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: topogate-tls}}
        - {name: policy, configMap: {name: topogate-policy}}
        - {name: fallback-policy, configMap: {name: topogate-fallback-policy}}
        - {name: metrics, secret: {secretName: topogate-metrics, optional: true}}
---
# An account with no rights. The cluster makes its token, so no rendering of the chart holds one.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "topogate.metadata" (list . "topogate-metrics") | nindent 2 }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "topogate.metadata" (list . "topogate-metrics") | nindent 2 }}
  annotations: {kubernetes.io/service-account.name: topogate-metrics}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Service
metadata:
  {{- include "topogate.metadata" (list . "topogate") | nindent 2 }}
    app.kubernetes.io/name: topogate
spec:
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {app.kubernetes.io/name: topogate}
  ports:
    - {name: https, port: {{ .Values.service.port }}, targetPort: https}
---
{{ include "topogate.disruptionBudget" (list . "topogate") }}
{{- if hasPrefix "system-" .Values.priorityClassName }}
---
# GKE refuses pods of a system priority class outside kube-system unless a quota covers them.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "topogate.metadata" (list . "topogate") | nindent 2 }}
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
