{{- /* It runs when the webhooks, the replicas and their rights are gone, so nothing undoes its work. */ -}}
{{- $name := "topogate-uninstall" -}}
{{- $hook := include "topogate.hookAnnotations" (list "post-delete" 0) | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{ include "topogate.metadata" (list . $name) | fromYaml | merge (deepCopy $hook) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ include "topogate.clusterMetadata" (list . $name) | fromYaml | merge (deepCopy $hook) | toJson }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, patch, delete, create]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, patch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, patch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, mpijobs, tfjobs, jaxjobs, xgboostjobs, paddlejobs], verbs: [list, patch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [list, patch]}
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [list, patch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [topogate]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ include "topogate.metadata" (list . $name) | fromYaml | merge (deepCopy $hook) | toJson }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [topogate], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [topogate-plans], verbs: [delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [topogate, topogate-scheduler], verbs: [delete]}
{{- range list (dict) (dict "kind" "Role" "namespace" .Release.Namespace) }}
---
{{ include "topogate.binding" (merge (dict "root" $ "role" $name) .) | fromYaml | merge (dict "metadata" (deepCopy $hook)) | toYaml }}
{{- end }}
---
{{ include "topogate.hookJob" (list . $name "post-delete") }}
          args:
            - uninstall
            - --namespace={{ .Release.Namespace }}
            {{- range (include "topogate.policy" . | fromJson).schedulers }}
            - {{ print "--scheduler=" . | quote }}
            {{- end }}
      serviceAccountName: {{ $name }}
