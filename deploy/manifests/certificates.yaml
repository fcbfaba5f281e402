# Rendered from deploy/chart by `make manifests`.
---
# An authority of its own, since any client certificate that it signs opens the scheduler's routes.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: topogate
  name: topogate-ca
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  isCA: true
  commonName: topogate-ca
  secretName: topogate-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: topogate-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: topogate
  name: topogate-tls
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  secretName: topogate-tls
  commonName: topogate
  dnsNames: [topogate.topogate.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: topogate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: topogate
  name: topogate-scheduler-tls
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  secretName: topogate-scheduler-tls
  commonName: kube-scheduler
  # Long, because a control plane's own scheduler uses a copy that nothing renews.
  duration: 43800h
  usages: [digital signature, client auth]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: topogate-ca}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  namespace: topogate
  name: topogate-self-signed
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  namespace: topogate
  name: topogate-ca
  labels:
    app.kubernetes.io/part-of: topogate
spec:
  ca: {secretName: topogate-ca}
