# A small cluster to try topogate on, in the form of `kubectl get nodes,pods -A -o yaml`:
# 2 blocks of 2 racks of 4 nodes, each with 8 GPUs.
#
#   topogate map --cluster deploy/examples/cluster.yaml
#   topogate explain --cluster deploy/examples/cluster.yaml model-training/distill
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: b1-r1-n1, labels: &b1-r1 {block: b1, rack: r1, sku: h100}}
    status:
      allocatable: {cpu: "128", memory: 1Ti, pods: "110", nvidia.com/gpu: "8"}
  - {<<: *node, metadata: {name: b1-r1-n2, labels: *b1-r1}}
  - {<<: *node, metadata: {name: b1-r1-n3, labels: *b1-r1}}
  - {<<: *node, metadata: {name: b1-r1-n4, labels: *b1-r1}}

  # This rack has lost uplink capacity, which slows only the gangs that leave it.
  - <<: *node
    metadata:
      name: b1-r2-n1
      labels: &b1-r2 {block: b1, rack: r2, sku: h100, topogate.io/uplink: degraded}
  - {<<: *node, metadata: {name: b1-r2-n2, labels: *b1-r2}}
  - {<<: *node, metadata: {name: b1-r2-n3, labels: *b1-r2}}
  - {<<: *node, metadata: {name: b1-r2-n4, labels: *b1-r2}}

  - <<: *node
    metadata:
      name: b2-r1-n1
      labels: &b2-r1 {block: b2, rack: r1, sku: h100}
  - {<<: *node, metadata: {name: b2-r1-n2, labels: *b2-r1}}
  - {<<: *node, metadata: {name: b2-r1-n3, labels: *b2-r1}}
  # Someone has marked this node as failed.
  - <<: *node
    metadata: {name: b2-r1-n4, labels: {<<: *b2-r1, topogate.io/health: failed}}

  - <<: *node
    metadata:
      name: b2-r2-n1
      labels: &b2-r2 {block: b2, rack: r2, sku: h100}
  - {<<: *node, metadata: {name: b2-r2-n2, labels: *b2-r2}}
  - {<<: *node, metadata: {name: b2-r2-n3, labels: *b2-r2}}
  - {<<: *node, metadata: {name: b2-r2-n4, labels: *b2-r2}}

  # A running gang that crosses the weak uplink.
  - &pod
    apiVersion: v1
    kind: Pod
    metadata: &pretrain
      name: pretrain-0
      namespace: model-training
      labels:
        topogate.io/gang: pretrain
        topogate.io/gang-size: "6"
    spec:
      <<: &spec
        runtimeClassName: nvidia
        serviceAccountName: trainer
        containers:
          - &container
            name: main
            image: registry.example.com/ml/trainer:1.0
            securityContext: {capabilities: {drop: [ALL]}}
            resources: {limits: {nvidia.com/gpu: "8"}}
      nodeName: b1-r1-n1
  - {<<: *pod, metadata: {<<: *pretrain, name: pretrain-1}, spec: {<<: *spec, nodeName: b1-r1-n2}}
  - {<<: *pod, metadata: {<<: *pretrain, name: pretrain-2}, spec: {<<: *spec, nodeName: b1-r1-n3}}
  - {<<: *pod, metadata: {<<: *pretrain, name: pretrain-3}, spec: {<<: *spec, nodeName: b1-r1-n4}}
  - {<<: *pod, metadata: {<<: *pretrain, name: pretrain-4}, spec: {<<: *spec, nodeName: b1-r2-n1}}
  - {<<: *pod, metadata: {<<: *pretrain, name: pretrain-5}, spec: {<<: *spec, nodeName: b1-r2-n2}}

  # A running gang in one rack.
  - <<: *pod
    metadata: &finetune
      name: finetune-0
      namespace: model-training
      labels:
        topogate.io/gang: finetune
        topogate.io/gang-size: "2"
    spec: {<<: *spec, nodeName: b2-r1-n1}
  - {<<: *pod, metadata: {<<: *finetune, name: finetune-1}, spec: {<<: *spec, nodeName: b2-r1-n2}}

  # A gang that waits for five nodes in one block.
  - <<: *pod
    metadata: &distill
      name: distill-0
      namespace: model-training
      labels:
        topogate.io/gang: distill
        topogate.io/gang-size: "5"
        topogate.io/required-level: block
    spec: *spec
  - {<<: *pod, metadata: {<<: *distill, name: distill-1}, spec: *spec}
  - {<<: *pod, metadata: {<<: *distill, name: distill-2}, spec: *spec}
  - {<<: *pod, metadata: {<<: *distill, name: distill-3}, spec: *spec}
  - {<<: *pod, metadata: {<<: *distill, name: distill-4}, spec: *spec}

  # A pod of no gang, on a quarter of a node.
  - <<: *pod
    metadata: {name: notebook, namespace: research}
    spec:
      <<: *spec
      nodeName: b2-r1-n3
      containers: [{<<: *container, resources: {limits: {nvidia.com/gpu: "2"}}}]
