{{- if .Values.machineConfig.enabled }}
{{- $name := "millwright-agent" }}
{{- $agent := .Values.machineConfig.agent }}
{{- $id := list $ $name (required "machineConfig.agent.namespace must not be blank" $agent.namespace) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "millwright.metadata" $id | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "millwright.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "millwright.selector" $id | nindent 8 }}
    spec:
      {{- include "millwright.anyPod" $id | nindent 6 }}
      hostPID: true
      priorityClassName: system-node-critical
      nodeSelector: {{ toJson $agent.nodeSelector }}
      tolerations: [{operator: Exists}]
      containers:
      - name: agent
        image: {{ include "millwright.image" $id | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/millwright-agent]
        args:
        - --root=/rootfs
        {{- include "millwright.commonFlags" (list $ 0) | nindent 8 }}
        {{- range $agent.args }}
        - {{ quote . }}
        {{- end }}
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        {{- include "millwright.probes" 0 | nindent 8 }}
        resources: {{ toJson $agent.resources }}
        securityContext: {privileged: true, runAsUser: 0, runAsGroup: 0, readOnlyRootFilesystem: true}
        volumeMounts:
        - {name: rootfs, mountPath: /rootfs, mountPropagation: HostToContainer}
        {{- include "millwright.apiMount" $ | nindent 8 }}
      volumes:
      - {name: rootfs, hostPath: {path: /}}
      {{- include "millwright.apiVolume" $ | nindent 6 }}
{{- include "millwright.account" $id }}

{{- include "millwright.role" (list $ $name "" $name $agent.namespace) }}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs], verbs: [get]}

{{- include "millwright.role" (list $ $name "kube-node-lease" $name $agent.namespace) }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
---
# RBAC cannot say "its own Node".
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "millwright.metadata" (list $ $name "") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ $agent.namespace }}:{{ $name }}'
  validations:
  - expression: object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    message: millwright-agent may change only its own Node
  - expression: object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels
    message: millwright-agent may not change a Node's spec or labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "millwright.metadata" (list $ $name "") | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
