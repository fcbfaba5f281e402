# yaml-language-server: $schema=policy.schema.json
# GKE with GPUDirect-TCPX or TCPXO. The preset allows the drivers' paths, read-only, and the
# exceptions let one namespace run the sidecar as Google does. examples/gke-job.yaml meets it.
apiVersion: policy.platform/v1
kind: GpuFabric
metadata: {name: default}
spec:
  preset: gke
  rdma:
    networks: [model-training/vpc1, model-training/vpc2, model-training/vpc3, model-training/vpc4]
    resources: ["networking.gke.io.networks/*"]
  exemptNamespaces: [kube-system, gke-managed-system, gmp-system, topogate]
  placement:
    routeTo: topogate-scheduler # GKE's own scheduler cannot be given an extender
---
apiVersion: policy.platform/v1
kind: GpuTopologyGate
metadata: {name: gpu-floor}
spec:
  match:
    gpus: true
  require: # GKE installs its GPU drivers without a runtime class
    hostNetwork: false
    capabilitiesAllowed: [IPC_LOCK]
    nonDefaultServiceAccount: true
    podSecurity: baseline
  exceptions:
    - rules: [capabilitiesAllowed, podSecurity]
      namespaces: [model-training]
      images:
        - us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpx/tcpgpudmarxd-dev[:@]*
        - us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpxo/tcpgpudmarxd-dev[:@]*
      capabilities: [NET_ADMIN, NET_BIND_SERVICE]
      hostPaths: [/sys, /proc/sys] # who may write to these can take over the node
      reason: the receive manager sets up the NICs, which takes NET_ADMIN, /sys and /proc/sys
    - rules: [podSecurity]
      namespaces: [model-training]
      hostPaths: [/run/tcpx]
      reason: GKE keeps the TCPX socket on the node
