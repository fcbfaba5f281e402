# A GPUDirect-TCPX Job that meets ../gke.yaml. Take the sidecar's version and arguments, and the
# NCCL settings, from Google's guide for your GKE version.
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: model-training}
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    metadata:
      annotations:
        networking.gke.io/default-interface: eth0
        networking.gke.io/interfaces: |
          [{"interfaceName": "eth0", "network": "default"},
           {"interfaceName": "eth1", "network": "vpc1"},
           {"interfaceName": "eth2", "network": "vpc2"},
           {"interfaceName": "eth3", "network": "vpc3"},
           {"interfaceName": "eth4", "network": "vpc4"}]
    spec:
      serviceAccountName: trainer
      restartPolicy: Never
      initContainers:
        - name: tcpx-daemon
          image: us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpx/tcpgpudmarxd-dev:v2.0.12
          restartPolicy: Always
          securityContext:
            capabilities: {add: [NET_ADMIN]}
          volumeMounts:
            - {name: libraries, mountPath: /usr/local/nvidia/lib64, readOnly: true}
            - {name: tcpx-socket, mountPath: /run/tcpx}
            - {name: sys, mountPath: /hostsysfs}
            - {name: proc-sys, mountPath: /hostprocsysfs}
      containers:
        - name: trainer
          image: registry.example.com/ml/trainer:1.0
          env:
            - {name: NCCL_GPUDIRECTTCPX_SOCKET_IFNAME, value: "eth1,eth2,eth3,eth4"}
            - {name: NCCL_GPUDIRECTTCPX_CTRL_DEV, value: eth0}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            limits: {nvidia.com/gpu: 8}
          volumeMounts:
            - {name: libraries, mountPath: /usr/local/nvidia/lib64, readOnly: true}
            - {name: tcpx-socket, mountPath: /run/tcpx}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - {name: libraries, hostPath: {path: /home/kubernetes/bin/nvidia/lib64}}
        - {name: tcpx-socket, hostPath: {path: /run/tcpx}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: proc-sys, hostPath: {path: /proc/sys}}
        - {name: shm, emptyDir: {medium: Memory}}
