# yaml-language-server: $schema=policy.schema.json
# Every key of a gate, with training and inference kept apart. examples/full-job.yaml meets it.
apiVersion: policy.platform/v1
kind: GpuFabric
metadata: {name: default}
spec:
  levels: [block, rack, nvlink-domain]
  rdma:
    networks: [model-training/rdma-train-rail, model-serving/rdma-serve-rail]
    resources: ["rdma/*"]
  trustDomains:
    - name: train-prod
      namespaces: [model-training]
      networks: [model-training/rdma-train-rail]
      nodeSelector: {pool: train-exclusive}
    - name: serve-prod
      namespaces: [model-serving]
      networks: [model-serving/rdma-serve-rail]
      nodeSelector: {pool: serve}
  images:
    registries: [registry.example.com]
    # Replace this with your own cosign.pub. Nobody holds its private half, so it admits no image.
    cosignKeys:
      - |
        -----BEGIN PUBLIC KEY-----
        MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEfPMH8w/1cWhnKgYSYRudp5d4JvEl
        U1yoHqIP0bsxnjKUjpNipygWrXODp1QOABoV79P0W87mb9aUvEOc/slrSA==
        -----END PUBLIC KEY-----
---
apiVersion: policy.platform/v1
kind: GpuTopologyGate
metadata: {name: topo-floor}
spec:
  mode: enforce # begin with audit, then warn
  match:
    nodeSelectorKeys: [nvlink-domain, rdma-rail-count]
  require:
    runtimeClass: nvidia
    imageDigestPin: true
    cosignVerify: true
    podSecurity: restricted
    hostNetwork: false
    rdmaViaNADOrDevicePlugin: true
    capabilitiesAllowed: [IPC_LOCK]
    networkPolicy: deny-by-default
    trainFabricNetPolIsolation: true
    weightBucketPublicAccess: false
    cmek: true
    workloadIdentity: true
    forbidNodeWideObjectIAM: true
    hfTokensInImages: false
---
# GPU pods that stay off those nodes still meet the floor.
apiVersion: policy.platform/v1
kind: GpuTopologyGate
metadata: {name: gpu-floor}
spec:
  match:
    gpus: true
  require:
    hostNetwork: false
    capabilitiesAllowed: [IPC_LOCK]
    runtimeClass: nvidia
    nonDefaultServiceAccount: true
