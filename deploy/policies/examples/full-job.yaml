# A Job that meets ../full.yaml, after the objects that prove it. Put in your own signed image:
#   topogate check --policy deploy/policies/full.yaml deploy/policies/examples/full-job.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: weight-writer
  namespace: model-training
  annotations:
    iam.gke.io/gcp-service-account: weight-writer@example-project.iam.gserviceaccount.com
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: train, namespace: model-training}
spec:
  podSelector:
    matchLabels: {trust-domain: train-prod}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {trust-domain: train-prod}}}]
  egress:
    - to: [{podSelector: {matchLabels: {trust-domain: train-prod}}}]
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    # Google's restricted API range, and the node's Workload Identity service.
    - to: [{ipBlock: {cidr: 199.36.153.4/30}}]
      ports: [{port: 443}]
    - to: [{ipBlock: {cidr: 169.254.169.252/32}}, {ipBlock: {cidr: 169.254.169.254/32}}]
      ports: [{port: 80}, {port: 988}]
---
apiVersion: k8s.cni.cncf.io/v1beta1
kind: MultiNetworkPolicy
metadata:
  name: train
  namespace: model-training
  annotations:
    k8s.v1.cni.cncf.io/policy-for: rdma-train-rail
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {trust-domain: train-prod}}}]
  egress:
    - to: [{podSelector: {matchLabels: {trust-domain: train-prod}}}]
---
apiVersion: storage.cnrm.cloud.google.com/v1beta1
kind: StorageBucket
metadata: {name: example-weights, namespace: model-training}
spec:
  publicAccessPrevention: enforced
  encryption:
    kmsKeyRef: {external: projects/example-project/locations/us/keyRings/ml/cryptoKeys/weights}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: encrypted-ssd}
provisioner: pd.csi.storage.gke.io
volumeBindingMode: WaitForFirstConsumer
parameters:
  type: hyperdisk-balanced
  disk-encryption-kms-key: projects/example-project/locations/us/keyRings/ml/cryptoKeys/disks
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: model-training}
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    metadata:
      labels: {trust-domain: train-prod}
      annotations:
        k8s.v1.cni.cncf.io/networks: rdma-train-rail
    spec:
      runtimeClassName: nvidia
      serviceAccountName: weight-writer
      restartPolicy: Never
      nodeSelector:
        pool: train-exclusive
        iam.gke.io/gke-metadata-server-enabled: "true"
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trainer
          image: registry.example.com/ml/trainer@sha256:0000000000000000000000000000000000000000000000000000000000000000
          env:
            - {name: NCCL_IB_HCA, value: "=mlx5_0,mlx5_1,mlx5_2,mlx5_3"}
          # IPC_LOCK does nothing for a user other than root: raise the node's memlock limit.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            limits: {nvidia.com/gpu: 8}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 16Gi}
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              spec:
                storageClassName: encrypted-ssd
                accessModes: [ReadWriteOnce]
                resources: {requests: {storage: 500Gi}}
