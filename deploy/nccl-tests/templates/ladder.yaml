{{- define "nccl-tests.container" -}}
image: {{ required "set image to one that holds nccl-tests; see README.md" .Values.image | quote }}
securityContext:
  runAsUser: {{ int .Values.user.id }}
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Values.serviceAccountName }}, namespace: {{ .Release.Namespace }}}
{{- $perNode := int .Values.gpusPerNode }}
{{- range $gpus := .Values.gpus }}
{{- if mod (int $gpus) $perNode }}{{ fail (printf "%v GPUs are not whole nodes of %d" $gpus $perNode) }}{{ end }}
{{- with $ }}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: all-reduce-{{ $gpus }}, namespace: {{ .Release.Namespace }}}
spec:
  slotsPerWorker: {{ $perNode }}
  sshAuthMountPath: {{ .Values.user.home }}/.ssh
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy: {cleanPodPolicy: Running}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          serviceAccountName: {{ .Values.serviceAccountName }}
          containers:
            - name: launcher
              {{- include "nccl-tests.container" . | nindent 14 }}
              # mpirun starts each rank over ssh, which does not pass on the worker's environment.
              command:
                [mpirun, -np, "{{ $gpus }}", --bind-to, none, -x, PATH, -x, LD_LIBRARY_PATH,
                {{- range $name, $value := .Values.env }}
                 -x, {{ printf "%s=%v" $name $value | quote }},
                {{- end }}
                 {{ quote .Values.command }}, -b, 512M, -e, 8G, -f, "2", -g, "1"]
    Worker:
      replicas: {{ div (int $gpus) $perNode }}
      template:
        metadata:
          labels: {{ toJson .Values.labels }}
          annotations: {k8s.v1.cni.cncf.io/networks: {{ quote .Values.network }}}
        spec:
          serviceAccountName: {{ .Values.serviceAccountName }}
          runtimeClassName: {{ .Values.runtimeClassName }}
          nodeSelector: {{ toJson .Values.nodeSelector }}
          tolerations: {{ toJson .Values.tolerations }}
          containers:
            - name: worker
              {{- include "nccl-tests.container" . | nindent 14 }}
              command: [/usr/sbin/sshd, -De, -f, {{ .Values.user.home }}/.sshd_config]
              env:
                {{- range $name, $value := .Values.env }}
                - {name: {{ $name }}, value: {{ quote $value }}}
                {{- end }}
              resources:
                limits: {nvidia.com/gpu: {{ $perNode }}}
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
          volumes:
            - {name: shm, emptyDir: {medium: Memory}}
{{- end }}
{{- end }}
