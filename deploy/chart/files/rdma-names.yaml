# What a gate with `match.rdma` covers beside the policy's own rdma, as in policy/rdma.c.
- vpc.amazonaws.com/efa
- nvidia.com/hostdev*
- nvidia.com/*rdma*
- nvidia.com/mlnx*
- mellanox.com/*
- deviceclass.resource.kubernetes.io/efa.networking.k8s.aws
- deviceclass.resource.kubernetes.io/mrdma.google.com
