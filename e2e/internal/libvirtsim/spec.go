package libvirtsim

import corev1 "k8s.io/api/core/v1"

// Kind is the providerSpec's.
const Kind = "LibvirtMachineProviderConfig"

// ProviderSpec is OpenShift's, which is in no module that we use, with Millwright's two Secrets.
type ProviderSpec struct {
	APIVersion              string                       `json:"apiVersion,omitempty"`
	Kind                    string                       `json:"kind,omitempty"`
	URI                     string                       `json:"uri,omitempty"`
	CredentialsSecret       *corev1.LocalObjectReference `json:"credentialsSecret,omitempty"`
	UserDataSecret          *corev1.LocalObjectReference `json:"userDataSecret,omitempty"`
	DomainMemory            int                          `json:"domainMemory,omitempty"`
	DomainVCPU              int                          `json:"domainVcpu,omitempty"`
	Autostart               bool                         `json:"autostart,omitempty"`
	Volume                  VolumeSpec                   `json:"volume,omitzero"`
	Ignition                *UserDataSpec                `json:"ignition,omitempty"`
	IgnKey                  string                       `json:"ignKey,omitempty"`
	CloudInit               *UserDataSpec                `json:"cloudInit,omitempty"`
	NetworkInterfaceName    string                       `json:"networkInterfaceName,omitempty"`
	NetworkInterfaceAddress string                       `json:"networkInterfaceAddress,omitempty"`
}

// VolumeSpec describes a domain's disk.
type VolumeSpec struct {
	PoolName     string `json:"poolName,omitempty"`
	BaseVolumeID string `json:"baseVolumeID,omitempty"`
	VolumeSize   string `json:"volumeSize,omitempty"`
}

// UserDataSpec is the value of ignition, or of cloudInit.
type UserDataSpec struct {
	UserDataSecret string `json:"userDataSecret,omitempty"`
	SSHAccess      bool   `json:"sshAccess,omitempty"`
}

// ProviderSpec returns a fresh, valid providerSpec that leads to the host over TLS.
func (h *Host) ProviderSpec() *ProviderSpec {
	return &ProviderSpec{
		APIVersion: "libvirtproviderconfig.openshift.io/v1beta1", Kind: Kind,
		URI: "qemu+tls://" + h.tlsAddr + "/system", CredentialsSecret: &corev1.LocalObjectReference{Name: h.SecretName()},
		DomainMemory: 8192, DomainVCPU: 4, Volume: VolumeSpec{PoolName: cluster, BaseVolumeID: baseVolume, VolumeSize: "32Gi"},
		Ignition: &UserDataSpec{UserDataSecret: "worker-user-data"}, NetworkInterfaceName: cluster,
	}
}

// Spec is ProviderSpec.
func (h *Host) Spec() any { return h.ProviderSpec() }

// SpecElsewhere leads to another host, which takes the same credentials.
func (h *Host) SpecElsewhere() any {
	other, err := h.neighbour()
	if err != nil {
		panic(err) // Loopback has run out of ports.
	}
	return other.ProviderSpec()
}
