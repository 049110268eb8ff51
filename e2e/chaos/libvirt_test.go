package chaos

import (
	"math/rand/v2"

	"github.com/millwright-dev/millwright/e2e/internal/cloudsim"
	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
	"github.com/millwright-dev/millwright/e2e/internal/sandbox"
)

func (c *cluster) libvirtFaults() []fault {
	host := c.libvirt
	all := []fault{
		{"libvirt", cloudsim.SlowCreate, "starts", host, holding(host.HoldCreates)},
		{"libvirt", libvirtsim.LateLease, "leases", host, holding(host.HoldLeases)},
		{"libvirt", cloudsim.LostReply, "replies", host, once(func(random *rand.Rand) { host.LoseCreateReplies(1 + random.IntN(5)) })},
		{"libvirt", cloudsim.ExpiredCredentials, "API", host, c.revokeLibvirtCertificate},
		c.destroying("libvirt", host.Destroy),
	}
	for _, refusal := range []cloudsim.Fault{cloudsim.Throttled, cloudsim.ServerError, cloudsim.OverQuota, cloudsim.NoCapacity} {
		all = append(all, fault{"libvirt", refusal, "API", host, setting(host.SetFault, refusal)})
	}
	return all
}

// revokeLibvirtCertificate restarts the daemon, which also gives the host a new UUID. It ends with a new Secret.
func (c *cluster) revokeLibvirtCertificate(*rand.Rand) (end func()) {
	c.libvirt.RotateCredentials()
	c.libvirt.Restart()
	return func() {
		c.eventually(func() error { return c.UseAccount(c.Context(), sandbox.Namespace, c.libvirt) })
	}
}
