apiVersion: v2
name: nccl-tests
description: An all-reduce at 8, 64, 256 and 512 GPUs, to check topogate's bandwidth estimate against
version: 0.2.0
