{{- with .Values.networkPolicy.from }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "topogate.metadata" (list $ "topogate") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: topogate}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      from:
        - podSelector: {} # the chart's own pods, such as the second scheduler
        {{- range . }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
