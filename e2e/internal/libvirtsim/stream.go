package libvirtsim

import (
	"cmp"
	"slices"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
)

// upload writes over a volume's bytes, and never shortens it.
type upload struct {
	volume *volume
	offset uint64
	// end is zero for no limit.
	end uint64
}

func (c *call) storageVolUpload(args libvirt.StorageVolUploadArgs) *libvirt.Error {
	v, err := c.builtVolume(args.Vol)
	if err != nil {
		return err
	}
	u := &upload{volume: v, offset: args.Offset}
	if args.Length > 0 {
		u.end = args.Offset + args.Length
	}
	c.uploads[c.request.Serial] = u
	return nil
}

// receive takes a part of an upload.
func (s *session) receive(p Packet) {
	defer s.lock()()
	u := s.uploads[p.Serial]
	if u == nil {
		return
	}
	v, end := u.volume, u.offset+uint64(len(p.Payload))
	switch {
	case p.Status == socket.StatusOK:
		if !v.pool.busy() {
			v.pool.refresh()
		}
		s.send(p.answer(socket.Stream, socket.StatusOK, nil))
	case p.Status == socket.StatusError:
		s.send(p.failure(socket.Stream, refuse(libvirt.ErrRPC, "stream aborted at client request")))
	case u.end > 0 && end > u.end:
		s.send(p.failure(socket.Stream, refuse(libvirt.ErrSystemError, "cannot write to stream: No space left on device")))
	default:
		v.data = append(v.data, make([]byte, max(0, int(end)-len(v.data)))...)
		copy(v.data[u.offset:], p.Payload)
		u.offset, v.capacity = end, max(v.capacity, end)
		return
	}
	delete(s.uploads, p.Serial)
}

func (c *call) storageVolDownload(args libvirt.StorageVolDownloadArgs) *libvirt.Error {
	const largest, chunk = 64 << 20, 256 << 10
	v, err := c.builtVolume(args.Vol)
	if err != nil {
		return err
	}
	size := min(v.capacity, cmp.Or(args.Length, v.capacity))
	if size > largest || args.Offset != 0 {
		return refuse(libvirt.ErrNoSupport, "the stand-in downloads only the beginning of a volume")
	}
	data := make([]byte, size)
	copy(data, v.data)
	for part := range slices.Chunk(data, chunk) {
		c.stream = append(c.stream, c.request.answer(socket.Stream, socket.StatusContinue, part))
	}
	c.stream = append(c.stream, c.request.answer(socket.Stream, socket.StatusContinue, nil))
	return nil
}
