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
    prioritizeVerb: prioritize
    preemptVerb: preempt
    weight: 100
    nodeCacheCapable: true
    ignorable: false
    # Only pods that ask for these wait for topogate.
    managedResources:
      - name: nvidia.com/gpu
      - name: amd.com/gpu
    enableHTTPS: true
    tlsConfig:
      serverName: topogate.topogate.svc
      caFile: /etc/topogate/client/ca.crt
      certFile: /etc/topogate/client/tls.crt
      keyFile: /etc/topogate/client/tls.key
