{{/*
The data of the chart's own three Secrets, as JSON. An upgrade keeps those that the cluster has, and
makes those that it lacks. A new authority is trusted beside the old, whose certificates are in use.
*/}}
{{- define "topogate.certificates" -}}
{{- if not .topogateCertificates -}}
  {{- $secrets := dict }}{{ $trusted := "" -}}
  {{- range $name := list "topogate-scheduler-tls" "topogate-tls" "topogate-authority" -}}
    {{- with (lookup "v1" "Secret" $.Release.Namespace $name).data -}}
      {{- $_ := set $secrets $name . }}{{ $trusted = get . "ca.crt" | b64dec -}}
    {{- end -}}
  {{- end -}}
  {{- if not (hasKey $secrets "topogate-authority") -}}
    {{- $new := genCAWithKey "topogate-authority" 36500 (genPrivateKey "ecdsa") -}}
    {{- $_ := set $secrets "topogate-authority" (dict "tls.crt" (b64enc $new.Cert) "tls.key" (b64enc $new.Key)) -}}
    {{- $trusted = print $trusted $new.Cert -}}
  {{- end -}}
  {{- $authority := get $secrets "topogate-authority" -}}
  {{- $ca := buildCustomCert (get $authority "tls.crt") (get $authority "tls.key") -}}
  {{- range $name, $subject := dict "topogate-tls" (include "topogate.host" .) "topogate-scheduler-tls" "kube-scheduler" -}}
    {{- if not (hasKey $secrets $name) -}}
      {{- $pair := genSignedCertWithKey $subject nil (list $subject) (int $.Values.certificates.days) $ca (genPrivateKey "ecdsa") -}}
      {{- $_ := set $secrets $name (dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key)) -}}
    {{- end -}}
  {{- end -}}
  {{- range $secrets }}{{ $_ := set . "ca.crt" (b64enc $trusted) }}{{ end -}}
  {{- $_ := set . "topogateCertificates" $secrets -}}
{{- end -}}
{{- toJson .topogateCertificates -}}
{{- end }}

{{- if eq (include "topogate.certificateSource" .) "chart" }}
{{- range $name, $data := include "topogate.certificates" . | fromJson }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "topogate.metadata" (list $ $name) | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- else }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "topogate.metadata" (list . "topogate-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
# An authority of its own, since any client certificate that it signs opens the scheduler's routes.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "topogate.metadata" (list . "topogate-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: topogate-ca
  secretName: topogate-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: topogate-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "topogate.metadata" (list . "topogate-ca") | nindent 2 }}
spec:
  ca: {secretName: topogate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "topogate.metadata" (list . "topogate-tls") | nindent 2 }}
spec:
  secretName: topogate-tls
  commonName: topogate
  dnsNames: [{{ include "topogate.host" . }}]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: topogate-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "topogate.metadata" (list . "topogate-scheduler-tls") | nindent 2 }}
spec:
  secretName: topogate-scheduler-tls
  commonName: kube-scheduler
  # Long, because a control plane's own scheduler uses a copy that nothing renews.
  duration: 43800h
  usages: [digital signature, client auth]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: topogate-ca}
{{- end }}
