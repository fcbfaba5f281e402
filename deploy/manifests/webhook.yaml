apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: topogate
webhooks:
  - name: pods.topogate.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service: {namespace: topogate, name: topogate, path: /admit}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, gpu-operator, nvidia-network-operator, topogate]
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers, pods/status, pods/binding, bindings]
      - apiGroups: [batch, apps, jobset.x-k8s.io, leaderworkerset.x-k8s.io, kubeflow.org, ray.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobs, cronjobs, deployments, replicasets, statefulsets, daemonsets, jobsets,
                    leaderworkersets, pytorchjobs, mpijobs, rayclusters, rayjobs]
    matchConditions:
      - name: not-an-ordinary-binding
        expression: request.kind.kind != 'Binding' || has(object.metadata.annotations)
      - name: not-an-ordinary-status-write
        expression: >-
          request.?subResource.orValue('') != 'status' ||
          object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
          ['k8s.v1.cni.cncf.io/networks', 'v1.multus-cni.io/default-network', 'networking.gke.io/interfaces']
          .exists(k, object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
