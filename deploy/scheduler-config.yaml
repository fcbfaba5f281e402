apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
extenders:
  - urlPrefix: https://topogate.topogate.svc
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    weight: 100
    nodeCacheCapable: true
    ignorable: false
    managedResources:
      - name: nvidia.com/gpu
    enableHTTPS: true
    tlsConfig:
      caFile: /etc/topogate/client/ca.crt
      certFile: /etc/topogate/client/tls.crt
      keyFile: /etc/topogate/client/tls.key
