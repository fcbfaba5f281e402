# yaml-language-server: $schema=policy.schema.json
# The built-in floor, with placement set for a busy cluster. docs/simulate.md has the figures.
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
    shortestFirst: true # for gangs that give a run time
    keepSmallTogether: true # so that whole blocks come free
    patience: 12h # the most that a gang waits for its ideal span
    widePercent: 4.5 # this share of gangs starts wide sooner, where that saves the most waiting
    claimAfter: 12h # late, as claimed nodes stand idle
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
