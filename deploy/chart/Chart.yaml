apiVersion: v2
name: topogate
description: Places GPU gangs whole and tight, and holds a security floor for GPU and RDMA pods
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.33.0-0"
