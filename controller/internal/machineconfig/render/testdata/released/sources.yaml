none: []
arguments:
- metadata: {name: 50-kernel}
  spec: {kernelArguments: [nosmt, "hugepagesz=1G hugepages=4"]}
legacy:
- metadata: {name: 50-chrony}
  spec:
    config:
      ignition: {version: 2.2.0}
      passwd: {users: [{name: core, sshAuthorizedKeys: [ssh-ed25519 AAAA one]}]}
      storage:
        files:
        - {filesystem: root, path: /etc/chrony.conf, mode: 420, contents: {source: "data:text/plain;charset=utf-8;base64,c2VydmVyIGEK"}}
      systemd:
        units: [{name: chronyd.service, enable: true, dropins: [{name: 10-nice.conf, contents: "[Service]\nNice=1\n"}]}]
merged:
- metadata:
    name: 99-worker
    labels: {machineconfiguration.openshift.io/role: worker}
  spec:
    kernelArguments: [quiet]
    config:
      ignition: {version: 3.2.0}
      passwd: {users: [{name: core, passwordHash: not-a-hash, sshAuthorizedKeys: [ssh-ed25519 AAAA one]}]}
      storage:
        files:
        - {path: /etc/motd, mode: 420, contents: {source: "data:,worker"}, user: {name: core}, group: {id: 0}}
        - {path: /etc/empty}
      systemd:
        units:
        - {name: hello.service, enabled: true, contents: "[Service]\nExecStart=/bin/echo <é> &\n[Install]\nWantedBy=multi-user.target\n"}
        - {name: cups.service, mask: true}
- metadata:
    name: 10-infra
    labels: {machineconfiguration.openshift.io/role: infra}
    annotations: {millwright.dev/restart-units: "crio.service, chronyd.service"}
  spec:
    config:
      ignition: {version: 3.5.0}
      passwd: {users: [{name: core, sshAuthorizedKeys: [ssh-ed25519 AAAA two]}]}
      storage:
        files:
        - {path: /etc/motd, mode: 384, contents: {source: "data:,infra"}}
        - {path: /etc/zipped, contents: {compression: gzip, source: "data:;base64,H4sIAAAAAAAAA6vKLChITeECAKwAOscHAAAA"}}
- metadata:
    name: 20-infra
    annotations: {millwright.dev/restart-units: none}
  spec:
    config:
      ignition: {version: 3.0.0}
      storage:
        files: [{path: /etc/hashed, contents: {source: "data:,a", verification: {hash: sha512-1f40fc92da241694750979ee6cf582f2d5d7d28e18335de05abc54d0560e0f5302860c652bf08d560252aa5e74210546f369fbbbce8c12cfc7957b2652fe9a75}}}]
