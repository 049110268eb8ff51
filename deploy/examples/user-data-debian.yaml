# cloud-init user data for Debian's stock cloud image: it installs containerd, the kubelet and kubeadm, and then joins.
# Put in your API server's address and its CA's hash. See docs/one-host.md.
apiVersion: v1
kind: Secret
metadata:
  name: worker-user-data
stringData:
  userData: |
    #!/bin/sh
    set -e
    packages=https://pkgs.k8s.io/core:/stable:/v1.34/deb
    curl -fsSL --retry 5 -o /etc/apt/keyrings/kubernetes.asc $packages/Release.key
    echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $packages/ /" >/etc/apt/sources.list.d/kubernetes.list
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y containerd kubelet kubeadm
    apt-mark hold kubelet kubeadm

    containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
    echo br_netfilter >/etc/modules-load.d/kubernetes.conf
    echo net.ipv4.ip_forward=1 >/etc/sysctl.d/kubernetes.conf
    systemctl restart systemd-modules-load systemd-sysctl containerd

    kubeadm join api.example.com:6443 --token=${MILLWRIGHT_JOIN_TOKEN} --discovery-token-ca-cert-hash=sha256:HASH
