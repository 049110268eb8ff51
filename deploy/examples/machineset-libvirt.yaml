# Put in your own names. docs/libvirt.md lists the fields.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: libvirt-workers
spec:
  replicas: 1
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machineset: libvirt-workers
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: my-cluster
        machine.openshift.io/cluster-api-machineset: libvirt-workers
    spec:
      metadata:
        labels:
          node-role.kubernetes.io/worker: ""
      providerSpec:
        value:
          apiVersion: libvirtproviderconfig.openshift.io/v1beta1
          kind: LibvirtMachineProviderConfig
          uri: qemu+ssh://millwright@host.example.com/system
          credentialsSecret: {name: libvirt-credentials}
          userDataSecret: {name: worker-user-data}
          domainMemory: 2048
          domainVcpu: 2
          autostart: true
          volume:
            poolName: default
            baseVolumeID: worker.qcow2
            volumeSize: 20Gi
          networkInterfaceName: default
