# A pool whose Machines boot by Ignition, from Secret worker-user-data-managed, and join with kubeadm.
# Put in your API server's address and its CA's hash. See docs/machineconfig.md.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 10-worker-join
  labels: {machineconfiguration.openshift.io/role: worker}
spec:
  config:
    ignition: {version: 3.2.0}
    systemd:
      units:
      - name: join.service
        enabled: true
        contents: |
          [Unit]
          Wants=network-online.target
          After=network-online.target containerd.service
          ConditionPathExists=!/etc/kubernetes/kubelet.conf
          [Service]
          ExecStart=kubeadm join api.example.com:6443 --token=${MILLWRIGHT_JOIN_TOKEN} --discovery-token-ca-cert-hash=sha256:HASH
          [Install]
          WantedBy=multi-user.target
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
spec:
  nodeSelector:
    matchLabels: {node-role.kubernetes.io/worker: ""}
  machineConfigSelector:
    matchLabels: {machineconfiguration.openshift.io/role: worker}
