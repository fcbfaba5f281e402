# Rendered from deploy/chart by `make manifests`.
---
# GKE refuses pods of a system priority class outside kube-system unless a quota covers them.
apiVersion: v1
kind: ResourceQuota
metadata:
  namespace: topogate
  name: topogate
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: topogate
  name: topogate
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: topogate}
---
# An account with no rights. The cluster makes its token, so no rendering of the chart holds one.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: topogate
  name: topogate-metrics
  labels:
    app.kubernetes.io/part-of: topogate
---
apiVersion: v1
kind: Secret
metadata:
  namespace: topogate
  name: topogate-metrics
  labels:
    app.kubernetes.io/part-of: topogate
  annotations: {kubernetes.io/service-account.name: topogate-metrics}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: topogate
  name: topogate-policy
  labels:
    app.kubernetes.io/part-of: topogate
data:
  policy.yaml: |
    apiVersion: policy.platform/v1
    kind: GpuFabric
    metadata: {name: default}
    spec:
      levels: [block, rack, nvlink-domain]
      gpus:
        resources: [nvidia.com/gpu, amd.com/gpu]
        deviceClasses: [gpu.nvidia.com]
      rdma:
        networks: [model-training/rdma-train-rail]
        resources: ["rdma/*"]
        deviceClasses: []
      exemptNamespaces: [kube-system, gpu-operator, nvidia-network-operator, topogate]
      placement:
        patience: 0s
    ---
    apiVersion: policy.platform/v1
    kind: GpuTopologyGate
    metadata: {name: gpu-floor}
    spec:
      mode: enforce
      match:
        gpus: true
      require:
        hostNetwork: false
        capabilitiesAllowed: [IPC_LOCK] # brings Pod Security's baseline with it
        runtimeClass: nvidia
        nonDefaultServiceAccount: true
    ---
    apiVersion: policy.platform/v1
    kind: GpuTopologyGate
    metadata: {name: rdma-train-floor}
    spec:
      match: {rdma: true}
      require:
        networks: [model-training/rdma-train-rail]
        rdmaViaNADOrDevicePlugin: true
        nodeSelectorKeys: [sku]
  webhook-reach.json: '{"allPods":false,"exemptNamespaces":["kube-system","topogate","gpu-operator","nvidia-network-operator"],"networks":["model-training/rdma-train-rail"],"nodeSelectorKeys":[],"resources":["nvidia.com/gpu","amd.com/gpu","rdma/*","deviceclass.resource.kubernetes.io/gpu.nvidia.com","nvidia.com/gpu*","nvidia.com/mig-*","amd.com/?px_nps*","gpu.intel.com/*","deviceclass.resource.kubernetes.io/*gpu.nvidia.com","deviceclass.resource.kubernetes.io/mig.nvidia.com","deviceclass.resource.kubernetes.io/gpu.amd.com","deviceclass.resource.kubernetes.io/gpu.intel.com"]}'
---
# What a replica starts with if an edit by hand has broken the one above.
apiVersion: v1
kind: ConfigMap
data:
  policy.yaml: |
    apiVersion: policy.platform/v1
    kind: GpuFabric
    metadata: {name: default}
    spec:
      levels: [block, rack, nvlink-domain]
      gpus:
        resources: [nvidia.com/gpu, amd.com/gpu]
        deviceClasses: [gpu.nvidia.com]
      rdma:
        networks: [model-training/rdma-train-rail]
        resources: ["rdma/*"]
        deviceClasses: []
      exemptNamespaces: [kube-system, gpu-operator, nvidia-network-operator, topogate]
      placement:
        patience: 0s
    ---
    apiVersion: policy.platform/v1
    kind: GpuTopologyGate
    metadata: {name: gpu-floor}
    spec:
      mode: enforce
      match:
        gpus: true
      require:
        hostNetwork: false
        capabilitiesAllowed: [IPC_LOCK] # brings Pod Security's baseline with it
        runtimeClass: nvidia
        nonDefaultServiceAccount: true
    ---
    apiVersion: policy.platform/v1
    kind: GpuTopologyGate
    metadata: {name: rdma-train-floor}
    spec:
      match: {rdma: true}
      require:
        networks: [model-training/rdma-train-rail]
        rdmaViaNADOrDevicePlugin: true
        nodeSelectorKeys: [sku]
metadata:
  namespace: topogate
  name: topogate-fallback-policy
  labels:
    app.kubernetes.io/part-of: topogate
---
apiVersion: v1
kind: Service
metadata:
  namespace: topogate
  name: topogate
  labels:
    app.kubernetes.io/part-of: topogate
    app.kubernetes.io/name: topogate
spec:
  selector: {app.kubernetes.io/name: topogate}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: topogate
  name: topogate
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: topogate}
  template:
    metadata:
      labels: {"app.kubernetes.io/name":"topogate"}
    spec:
      serviceAccountName: topogate
      priorityClassName: "system-cluster-critical"
      imagePullSecrets: []
      nodeSelector: {}
      tolerations: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: topogate
              topologyKey: kubernetes.io/hostname
            weight: 100
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: topogate
              topologyKey: topology.kubernetes.io/zone
            weight: 100
      terminationGracePeriodSeconds: 45
      containers:
        - name: topogate
          image: topogate:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=:8443
            - --namespace=topogate
            - --shutdown-delay=5s # until the Service has stopped sending here
            - --tls-cert=/etc/topogate/tls/tls.crt
            - --tls-key=/etc/topogate/tls/tls.key
            - --client-ca=/etc/topogate/tls/ca.crt
            - --policy=/etc/topogate/policy/policy.yaml
            - --fallback-policy=/etc/topogate/fallback-policy/policy.yaml
            - --webhook-reach=/etc/topogate/policy/webhook-reach.json
            - --metrics-token=/etc/topogate/metrics/token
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
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"200m","memory":"128Mi"}}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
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
