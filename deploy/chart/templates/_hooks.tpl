{{/* The annotations of a hook's object, which exists only while the hook runs: (list EVENTS WEIGHT). */}}
{{- define "topogate.hookAnnotations" -}}
annotations:
  helm.sh/hook: {{ first . }}
  helm.sh/hook-weight: {{ quote (last .) }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{/* A hook's Job, up to its container's arguments: (list ROOT NAME EVENTS). One that fails stays, for its log. */}}
{{- define "topogate.hookJob" -}}
{{- $root := first . }}{{ $name := index . 1 -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "topogate.metadata" (list $root $name) | nindent 2 }}
  {{- include "topogate.hookAnnotations" (list (last .) 1) | nindent 2 }}
    helm.sh/hook-output-log-policy: hook-failed,hook-succeeded
spec:
  backoffLimit: 0
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]
  template:
    {{- /* A mesh's sidecar would keep the Job from ending. */}}
    metadata: {{- include "topogate.podMetadata" (list $root $name (dict "sidecar.istio.io/inject" "false" "linkerd.io/inject" "disabled")) | nindent 6 }}
    spec:
      restartPolicy: Never
      imagePullSecrets: {{ toJson $root.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $root.Values.nodeSelector }}
      tolerations: {{ toJson $root.Values.tolerations }}
      {{- with $root.Values.affinity.nodeAffinity }}
      affinity: {nodeAffinity: {{ toJson . }}}
      {{- end }}
      containers:
        - name: topogate
          {{- include "topogate.image" $root | nindent 10 }}
          resources: {{ toJson $root.Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- include "topogate.securityContext" $root | nindent 10 }}
{{- end }}
