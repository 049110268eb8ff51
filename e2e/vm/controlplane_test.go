//go:build vm

package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/e2e/internal/lab"
)

const (
	apiAddress = lab.Address + ":443"
	// serviceAddress is where Pods look for the API server. There is no kube-proxy, so the lab itself answers there.
	serviceAddress = "10.96.0.1"
	kubeconfig     = "/etc/kubernetes/super-admin.conf"
	caFile         = "/etc/kubernetes/pki/ca.crt"
)

// The API server verifies kubelets here, so kubectl logs works only with an approved serving certificate.
const kubeadmConfig = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: ` + lab.Address + `, bindPort: 443}
nodeRegistration: {criSocket: "unix:///run/none.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
encryptionAlgorithm: ECDSA-P256
etcd:
  external: {endpoints: ["http://127.0.0.1:2379"]}
apiServer:
  extraArgs:
  - {name: kubelet-certificate-authority, value: ` + caFile + `}
controllerManager:
  extraArgs:
  - {name: leader-elect, value: "false"}
  - {name: flex-volume-plugin-dir, value: ` + lab.Dir + `/flex}
scheduler:
  extraArgs:
  - {name: leader-elect, value: "false"}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
serverTLSBootstrap: true
`

// bootstrapTokens selects them all, for kubectl.
var bootstrapTokens = []string{"secrets", "--namespace", "kube-system", "--field-selector", "type=" + string(corev1.SecretTypeBootstrapToken)}

// startControlPlane does what kubeadm init does, but runs the static Pods' commands as processes.
func startControlPlane(ctx context.Context) error {
	version, err := lab.Run(ctx, "", "kubeadm", "version", "--output", "short")
	if err != nil {
		return err
	}
	const configFile = lab.Dir + "/kubeadm.yaml"
	phase := func(args ...string) error {
		return lab.Do(ctx, append([]string{"kubeadm", "init", "phase", "--config", configFile}, args...)...)
	}
	kubectl := func(args ...string) error { return lab.Do(ctx, append([]string{"kubectl"}, args...)...) }
	await := func(args ...string) error {
		return lab.Await(ctx, 2*time.Minute, func() error { return kubectl(args...) })
	}
	return lab.InOrder(
		// The machine may have a cluster of its own.
		func() error { return errors.Join(lab.Empty("/etc/kubernetes"), os.Setenv("KUBECONFIG", kubeconfig)) },
		func() error { return lab.WriteFile(configFile, fmt.Sprintf(kubeadmConfig, strings.TrimSpace(version))) },
		func() error { return lab.Do(ctx, "ip", "address", "add", serviceAddress, "dev", "lo") },
		func() error { return phase("certs", "all") },
		func() error { return phase("kubeconfig", "all") },
		func() error { return phase("control-plane", "all") },
		func() error { return start("etcd", "etcd", "--data-dir", lab.Dir+"/etcd") },
		func() error { return startStaticPod("kube-apiserver") },
		func() error { return await("get", "--raw", "/readyz") },
		func() error { return phase("upload-config", "all", "--kubeconfig", kubeconfig) },
		func() error { return phase("bootstrap-token", "--kubeconfig", kubeconfig) },
		// That phase makes a token that all machines could share.
		func() error { return kubectl(append([]string{"delete"}, bootstrapTokens...)...) },
		func() error {
			return kubectl("create", "clusterrolebinding", "admins", "--clusterrole", "cluster-admin", "--group", "kubeadm:cluster-admins")
		},
		// So that no kubelet joins unless Millwright approves it.
		func() error { return kubectl("delete", "clusterrolebinding", "kubeadm:node-autoapprove-bootstrap") },
		func() error {
			return errors.Join(startStaticPod("kube-controller-manager"), startStaticPod("kube-scheduler"))
		},
		func() error { return await("get", "serviceaccount", "default") },
	)
}

func startStaticPod(name string) error {
	var pod corev1.Pod
	manifest, err := os.ReadFile("/etc/kubernetes/manifests/" + name + ".yaml")
	if err := errors.Join(err, yaml.Unmarshal(manifest, &pod)); err != nil {
		return err
	}
	return start(name, pod.Spec.Containers[0].Command...)
}

func start(name string, command ...string) error {
	_, err := lab.Start(name, nil, command...)
	return err
}
