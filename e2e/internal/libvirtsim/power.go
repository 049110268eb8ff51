package libvirtsim

import (
	"cmp"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/millwright-dev/millwright/e2e/internal/cloudsim"
)

// idleDomain waits for a start that is under way, as a call that needs the domain's job does.
func (h *Host) idleDomain(ref libvirt.Domain) (*domain, *libvirt.Error) {
	for {
		d, err := h.domain(ref)
		if err != nil || d.starting == nil || h.closed.Err() != nil {
			return d, err
		}
		h.unlocked(d.starting)
	}
}

func (h *Host) runningDomain(ref libvirt.Domain) (*domain, *libvirt.Error) {
	d, err := h.idleDomain(ref)
	if err == nil && d.live == nil {
		return nil, refuse(libvirt.ErrOperationInvalid, "domain is not running")
	}
	return d, err
}

// domainCreate shows the domain as active but paused until QEMU is up, and only then finds what is missing.
func (c *call) domainCreate(args libvirt.DomainCreateArgs) *libvirt.Error {
	d, err := c.idleDomain(args.Dom)
	if err != nil {
		return err
	}
	if d.live != nil {
		return refuse(libvirt.ErrOperationInvalid, "domain is already running")
	}
	c.lastID++
	starting := make(chan struct{})
	defer close(starting)
	d.live, d.id, d.starting = new(*d.config), c.lastID, starting
	d.state, d.reason = libvirt.DomainPaused, int32(libvirt.DomainPausedStartingUp)
	c.unlocked(append(c.heldStarts(), after(c.options.BuildTime))...)
	if d.starting != starting {
		return refuse(libvirt.ErrInternalError, "qemu unexpectedly closed the monitor")
	}
	d.starting = nil
	if err := cmp.Or(findCPU(d.live), c.findDevices(d), c.findMemory()); err != nil {
		d.live, d.state, d.reason = nil, libvirt.DomainShutoff, int32(libvirt.DomainShutoffFailed)
		return err
	}
	c.boot(d)
	c.loseReplyIfDue()
	return nil
}

func findCPU(def *definition) *libvirt.Error {
	if def.Type == "qemu" && def.CPU != nil && def.CPU.Mode == "host-passthrough" {
		return refuse(libvirt.ErrConfigUnsupported, "CPU mode 'host-passthrough' for x86_64 qemu domain on x86_64 host is not supported by hypervisor")
	}
	return nil
}

func (h *Host) findMemory() *libvirt.Error {
	if !h.suffers(cloudsim.NoCapacity) {
		return nil
	}
	return refuse(libvirt.ErrInternalError, "qemu unexpectedly closed the monitor: qemu-system-x86_64: cannot set up guest memory 'pc.ram': Cannot allocate memory")
}

func (h *Host) findDevices(d *domain) *libvirt.Error {
	for _, nic := range d.live.Devices.Interfaces {
		if _, err := h.activeNetwork(networkOf(nic)); networkOf(nic) != "" && err != nil {
			return err
		}
	}
	for _, disk := range d.live.Devices.Disks {
		if err := h.findDisk(disk.Source); err != nil {
			return err
		}
	}
	for _, info := range d.live.SysInfo {
		if info.FWCfg == nil {
			continue
		}
		for _, entry := range info.FWCfg.Entry {
			if entry.File != "" && h.file(entry.File) == nil {
				return refuse(libvirt.ErrSystemError, "unable to stat: %s: No such file or directory", entry.File)
			}
		}
	}
	return nil
}

func (h *Host) findDisk(source *libvirtxml.DomainDiskSource) *libvirt.Error {
	var v *volume
	switch {
	case source != nil && source.Volume != nil:
		if p := h.pools[source.Volume.Pool]; p != nil && !p.active {
			return refuse(libvirt.ErrConfigUnsupported, "storage pool '%s' containing volume '%s' is not active", p.name, source.Volume.Volume)
		}
		var err *libvirt.Error
		if v, err = h.volume(libvirt.StorageVol{Pool: source.Volume.Pool, Name: source.Volume.Volume}); err != nil {
			return err
		}
	case source != nil && source.File != nil:
		if v = h.file(source.File.File); v == nil {
			return refuse(libvirt.ErrSystemError, "Cannot access storage file '%s': No such file or directory", source.File.File)
		}
	default:
		return nil
	}
	if v.building {
		return refuse(libvirt.ErrInternalError, "process exited while connecting to monitor: Image is not in qcow2 format")
	}
	if v.backing != nil && h.file(v.backing.Path) == nil {
		return refuse(libvirt.ErrSystemError, "Cannot access backing file '%s' of storage file '%s': No such file or directory", v.backing.Path, v.path())
	}
	return nil
}

func (h *Host) boot(d *domain) {
	d.state, d.reason, d.saved = libvirt.DomainRunning, int32(libvirt.DomainRunningBooted), false
	h.leaseAddresses(d)
	h.announce(d, libvirt.DomainEventResumed, int32(libvirt.DomainEventResumedUnpaused))
	h.announce(d, libvirt.DomainEventStarted, int32(libvirt.DomainEventStartedBooted))
	h.tellPower(d)
}

func (h *Host) tellPower(d *domain) {
	if h.options.OnPower != nil {
		h.options.OnPower(d.summary())
	}
}

func (c *call) domainDestroy(args libvirt.DomainDestroyArgs) *libvirt.Error {
	return c.domainDestroyFlags(libvirt.DomainDestroyFlagsArgs{Dom: args.Dom})
}

// domainDestroyFlags does not wait for a start, which then fails.
func (c *call) domainDestroyFlags(args libvirt.DomainDestroyFlagsArgs) *libvirt.Error {
	d, err := c.domain(args.Dom)
	if err != nil {
		return err
	}
	if d.live == nil {
		return refuse(libvirt.ErrOperationInvalid, "domain is not running")
	}
	c.announce(d, libvirt.DomainEventShutdown, int32(libvirt.DomainEventShutdownHost))
	c.stop(d, libvirt.DomainShutoffDestroyed, libvirt.DomainEventStoppedDestroyed)
	return nil
}

func (h *Host) stop(d *domain, reason libvirt.DomainShutoffReason, detail libvirt.DomainEventStoppedDetailType) {
	d.live, d.starting, d.state, d.reason = nil, nil, libvirt.DomainShutoff, int32(reason)
	if d.config == nil {
		delete(h.domains, d.uuid)
	}
	h.announce(d, libvirt.DomainEventStopped, int32(detail))
	h.tellPower(d)
}

func (c *call) domainManagedSave(args libvirt.DomainManagedSaveArgs) *libvirt.Error {
	d, err := c.runningDomain(args.Dom)
	if err == nil {
		d.saved = true
		c.stop(d, libvirt.DomainShutoffSaved, libvirt.DomainEventStoppedSaved)
	}
	return err
}

func (c *call) domainSuspend(args libvirt.DomainSuspendArgs) *libvirt.Error {
	d, err := c.runningDomain(args.Dom)
	if err == nil && d.state != libvirt.DomainPaused {
		d.state, d.reason = libvirt.DomainPaused, int32(libvirt.DomainPausedUser)
		c.announce(d, libvirt.DomainEventSuspended, int32(libvirt.DomainEventSuspendedPaused))
		c.tellPower(d)
	}
	return err
}

func (c *call) domainResume(args libvirt.DomainResumeArgs) *libvirt.Error {
	d, err := c.runningDomain(args.Dom)
	if err != nil {
		return err
	}
	if d.state == libvirt.DomainRunning {
		return refuse(libvirt.ErrOperationInvalid, "domain is already running")
	}
	d.state, d.reason = libvirt.DomainRunning, int32(libvirt.DomainRunningUnpaused)
	c.announce(d, libvirt.DomainEventResumed, int32(libvirt.DomainEventResumedUnpaused))
	c.tellPower(d)
	return nil
}
