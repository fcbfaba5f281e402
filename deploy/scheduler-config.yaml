# Rendered from deploy/chart by `make manifests`.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf # where kubeadm keeps it
profiles:
  - schedulerName: "default-scheduler"
extenders:
  - urlPrefix: https://topogate.topogate.svc:443
    filterVerb: filter
    preemptVerb: preempt
    nodeCacheCapable: true
    prioritizeVerb: prioritize
    weight: 100
    ignorable: false
    # Only pods that ask for these wait out an outage of topogate.
    managedResources:
      - name: nvidia.com/gpu
      - name: amd.com/gpu
    enableHTTPS: true
    tlsConfig:
      serverName: topogate.topogate.svc
      caFile: /etc/topogate/client/ca.crt
      certFile: /etc/topogate/client/tls.crt
      keyFile: /etc/topogate/client/tls.key
  # No list can name every MIG slice or share, nor any claim. So this entry is asked about all pods,
  # passes those without a GPU, and is skipped in an outage.
  - urlPrefix: https://topogate.topogate.svc:443
    filterVerb: filter-gpu-pods
    preemptVerb: preempt-gpu-pods
    nodeCacheCapable: true
    ignorable: true
    httpTimeout: 2s
    enableHTTPS: true
    tlsConfig:
      serverName: topogate.topogate.svc
      caFile: /etc/topogate/client/ca.crt
      certFile: /etc/topogate/client/tls.crt
      keyFile: /etc/topogate/client/tls.key
