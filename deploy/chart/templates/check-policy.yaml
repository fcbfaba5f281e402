{{- /* The new image loads the new policy before anything of the release is changed. */ -}}
{{- $events := "pre-install,pre-upgrade,pre-rollback" -}}
{{ include "topogate.policyConfigMap" (list . "topogate-check-policy") }}
  {{- include "topogate.hookAnnotations" (list $events 0) | nindent 2 }}
---
{{ include "topogate.hookJob" (list . "topogate-check-policy" $events) }}
          args: [check, --policy-only, --policy=/etc/topogate/policy/policy.yaml]
          volumeMounts:
            - {name: policy, mountPath: /etc/topogate/policy, readOnly: true}
      automountServiceAccountToken: false
      volumes:
        - {name: policy, configMap: {name: topogate-check-policy}}
