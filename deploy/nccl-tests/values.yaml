# The rungs, in GPUs. Each is one MPIJob.
gpus: [8, 64, 256, 512]
gpusPerNode: 8

# Needs Open MPI, all_reduce_perf built with MPI=1, and an sshd that runs as `user`.
image: ""
command: all_reduce_perf
user: {id: 1000, home: /home/mpiuser}

serviceAccountName: nccl-tests # made by this chart
runtimeClassName: nvidia
network: rdma-train-rail
nodeSelector: {sku: h100}
tolerations: [{key: nvidia.com/gpu, operator: Exists}]
labels: {} # on the workers: a trust-domain, or topogate.io/required-level

# `topogate node` prints the right values for a machine.
env:
  NCCL_IB_HCA: "=mlx5_0,mlx5_1,mlx5_2,mlx5_3,mlx5_4,mlx5_5,mlx5_6,mlx5_7"
  NCCL_DEBUG: WARN
