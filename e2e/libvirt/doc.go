// Package libvirt tests the libvirt actuator, and what the stand-in claims of
// libvirtd. The same tests run against the stand-in and, with the build tag vm,
// against a real daemon. They run the binary in $MILLWRIGHT_BIN, by default bin/.
package libvirt
