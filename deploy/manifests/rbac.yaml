apiVersion: v1
kind: ServiceAccount
metadata: {name: topogate, namespace: topogate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: topogate}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumes, persistentvolumeclaims, namespaces, serviceaccounts, configmaps]
    verbs: [get, list, watch]
  - {apiGroups: [""], resources: [pods, pods/status], verbs: [patch]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, mpijobs], verbs: [get, list, watch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates, resourceslices, deviceclasses]
    verbs: [get, list, watch]
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions, multi-networkpolicies]
    verbs: [get, list, watch]
  - {apiGroups: [storage.cnrm.cloud.google.com], resources: [storagebuckets], verbs: [get, list, watch]}
  - {apiGroups: [s3.services.k8s.aws], resources: [buckets], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: topogate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: topogate}
subjects: [{kind: ServiceAccount, name: topogate, namespace: topogate}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: topogate, namespace: topogate}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [topogate], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [topogate-plans], verbs: [get, list, watch, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: topogate, namespace: topogate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: topogate}
subjects: [{kind: ServiceAccount, name: topogate, namespace: topogate}]
