package csr

import (
	"net/netip"
	"slices"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
)

// canonical gives equal names, and equal IP addresses, the same text.
func canonical(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil {
		return ip.Unmap().String()
	}
	return strings.ToLower(strings.TrimSuffix(address, "."))
}

func ofTypes(addresses []corev1.NodeAddress, types ...corev1.NodeAddressType) (found []string) {
	for _, a := range addresses {
		if slices.Contains(types, a.Type) {
			found = append(found, canonical(a.Address))
		}
	}
	return found
}

// hostnames are what a Machine's Node may be called. Whether a host's name
// includes its domain is up to the image, so both forms count.
func hostnames(m *machinev1.Machine) (names []string) {
	for _, name := range ofTypes(m.Status.Addresses, corev1.NodeInternalDNS, corev1.NodeHostName) {
		names = append(names, name)
		if _, err := netip.ParseAddr(name); err != nil {
			short, _, _ := strings.Cut(name, ".")
			names = append(names, short)
		}
	}
	return names
}

func dnsNames(m *machinev1.Machine) []string {
	return append(hostnames(m), ofTypes(m.Status.Addresses, corev1.NodeExternalDNS)...)
}

func ips(m *machinev1.Machine) []string {
	return ofTypes(m.Status.Addresses, corev1.NodeInternalIP, corev1.NodeExternalIP)
}

// machineAddresses are all that a Machine goes by, its Node's name included.
func machineAddresses(m *machinev1.Machine) []string {
	all := append(dnsNames(m), ips(m)...)
	if m.Status.NodeRef != nil {
		all = append(all, m.Status.NodeRef.Name)
	}
	return all
}

// nodeAddresses are a kubelet's own word, so they may be a reason to refuse, but never to approve.
func nodeAddresses(n *corev1.Node) []string {
	all := []string{n.Name}
	for _, a := range n.Status.Addresses {
		all = append(all, canonical(a.Address))
	}
	return all
}
