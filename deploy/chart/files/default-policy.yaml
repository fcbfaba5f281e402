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
