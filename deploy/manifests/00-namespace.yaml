# Rendered from deploy/chart by `make manifests`.
apiVersion: v1
kind: Namespace
metadata: {name: topogate}
