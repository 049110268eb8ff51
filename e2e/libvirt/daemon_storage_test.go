package libvirt

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

func (h *host) volumeDefinition(path string) (def libvirtxml.StorageVolume) {
	h.Helper()
	v, err := h.l.StorageVolLookupByKey(path)
	h.check(err)
	text, err := h.l.StorageVolGetXMLDesc(v, 0)
	h.check(errors.Join(err, def.Unmarshal(text)))
	return def
}

func TestDaemonMakesVolumes(t *testing.T) {
	h := newHost(t)
	h.check(h.copyFile(h.id, "copied"))
	for what, c := range map[string]struct {
		xml  string
		want libvirt.ErrorNumber
	}{
		"one that exists":            {volumeXML(baseVolume, "raw", 1, ""), libvirt.ErrStorageVolExist},
		"a file that is not listed":  {volumeXML("copied", "raw", 1, ""), libvirt.ErrOperationInvalid},
		"a name with a path":         {volumeXML("../a", "raw", 1, ""), libvirt.ErrOperationInvalid},
		"no backing file":            {volumeXML("a", "qcow2", mib, h.path("none")), libvirt.ErrSystemError},
		"a raw overlay":              {volumeXML("b", "raw", mib, h.base.Key), libvirt.ErrNoSupport},
		"malformed XML":              {"<volume", libvirt.ErrXMLDetail},
		"an overlay under its base":  {volumeXML("small", "qcow2", mib, h.base.Key), libvirt.ErrOk},
		"an overlay beyond its pool": {volumeXML("large", "qcow2", 8<<40, h.base.Key), libvirt.ErrOk},
	} {
		h.gives(what, errorOf(h.l.StorageVolCreateXML(h.pool, c.xml, 0)), c.want)
	}
	h.gives("a file before a refresh", errorOf(h.l.StorageVolLookupByName(h.pool, "copied")), libvirt.ErrNoStorageVol)
	h.equal("the volumes after a refresh", h.volumes(), []string{baseVolume, "copied", "large", "small"})
	small := h.volumeDefinition(h.path("small"))
	h.equal("an overlay", []any{small.Capacity.Value, small.Target.Format.Type, small.Target.Path, small.BackingStore.Path},
		[]any{uint64(mib), "qcow2", h.path("small"), h.base.Key})
	h.equal("a copied file's format", h.volumeDefinition(h.path("copied")).Target.Format.Type, "raw")

	raced := volumeXML("raced", "qcow2", baseSize, h.base.Key)
	h.equal("raced creations", h.race(4, func(l *libvirt.Libvirt) error { return errorOf(l.StorageVolCreateXML(h.pool, raced, 0)) }),
		append([]libvirt.ErrorNumber{libvirt.ErrOk}, slices.Repeat([]libvirt.ErrorNumber{libvirt.ErrStorageVolExist}, 3)...))
}

func TestDaemonListsAVolumeThatItStillBuilds(t *testing.T) {
	h := newHost(t)
	builder := h.connect()
	for what, c := range map[string]struct {
		call func(libvirt.StorageVol) error
		want libvirt.ErrorNumber
	}{
		"refresh": {func(libvirt.StorageVol) error { return h.l.StoragePoolRefresh(h.pool, 0) }, libvirt.ErrInternalError},
		"upload":  {func(v libvirt.StorageVol) error { return h.l.StorageVolUpload(v, strings.NewReader(""), 0, 0, 0) }, libvirt.ErrOperationInvalid},
		"delete":  {func(v libvirt.StorageVol) error { return h.l.StorageVolDelete(v, 0) }, libvirt.ErrOperationInvalid},
	} {
		// A build is short, so it may take several to catch one.
		h.eventually(func() error {
			built := make(chan error, 1)
			go func() {
				built <- errorOf(builder.StorageVolCreateXML(h.pool, volumeXML(what, "qcow2", baseSize, h.base.Key), 0))
			}()
			v, err := h.l.StorageVolLookupByName(h.pool, what)
			for err != nil && len(built) == 0 {
				v, err = h.l.StorageVolLookupByName(h.pool, what)
			}
			err = c.call(v)
			h.check(<-built)
			_ = h.l.StorageVolDelete(v, 0) // The call may have.
			if codeOf(err) != c.want {
				return errors.Join(errors.New(what+" was not refused"), err)
			}
			return nil
		})
	}
}

func TestDaemonUploadsOverAVolumeAndNeverShortensIt(t *testing.T) {
	h := newHost(t)
	v := h.addVolume("data", "raw", 4, "")
	for _, step := range [][2]string{{"", "\x00\x00\x00\x00"}, {"abcdef", "abcdef"}, {"XY", "XYcdef"}, {"", "XYcdef"}} {
		h.check(h.l.StorageVolUpload(v, strings.NewReader(step[0]), 0, uint64(len(step[0])), 0))
		h.equal("after an upload of "+step[0], string(h.download(v.Key)), step[1])
	}
}

func TestDaemonDeletesAVolumeThatIsInUse(t *testing.T) {
	h := newHost(t)
	d := h.addRunningDomain("a")
	h.check(errors.Join(h.l.StorageVolDelete(h.base, 0), h.l.StorageVolDelete(must(h.l.StorageVolLookupByName(h.pool, d.Name)), 0)))
	h.equal("the volumes", len(h.volumes()), 0)
	h.equal("the state", h.state(d), libvirt.DomainRunning)
}

func TestDaemonShowsNoVolumeOfAnInactivePool(t *testing.T) {
	h := newHost(t)
	h.check(h.l.StoragePoolDestroy(h.pool))
	h.gives("the pool", errorOf(h.l.StoragePoolLookupByName(h.id)), libvirt.ErrOk)
	h.gives("by name", errorOf(h.l.StorageVolLookupByName(h.pool, baseVolume)), libvirt.ErrOperationInvalid)
	h.gives("by key", errorOf(h.l.StorageVolLookupByKey(h.base.Key)), libvirt.ErrNoStorageVol)
	h.gives("a new one", errorOf(h.l.StorageVolCreateXML(h.pool, volumeXML("a", "raw", 1, ""), 0)), libvirt.ErrOperationInvalid)
	h.gives("a removal", h.l.StorageVolDelete(h.base, 0), libvirt.ErrOperationInvalid)
	h.gives("a refresh", h.l.StoragePoolRefresh(h.pool, 0), libvirt.ErrOperationInvalid)
	_, _, err := h.l.StoragePoolListAllVolumes(h.pool, 1, 0)
	h.gives("a listing", err, libvirt.ErrOperationInvalid)
	h.check(h.l.StoragePoolCreate(h.pool, 0))
	h.isBare()
}
