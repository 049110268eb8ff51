// Package vm tests Millwright on real virtual machines, with a real libvirtd,
// control plane and kubelets. Its tests need root and the tag vm: see make test-vm.
package vm
