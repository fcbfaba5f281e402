# yaml-language-server: $schema=policy.schema.json
# The built-in policy, which applies when no --policy is given. Start your own from this file.
apiVersion: policy.platform/v1
kind: GpuFabric
metadata: {name: default}
spec:
  levels: [block, rack, nvlink-domain] # widest first
  rdma:
    networks: [model-training/rdma-train-rail]
    resources: ["rdma/*"]
  exemptNamespaces: [kube-system, gpu-operator, nvidia-network-operator, topogate]
  placement:
    patience: 0s # how long a gang waits for its ideal span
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
