package actuator

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
)

// framedConn passes on only whole messages of a size that libvirt allows. On any
// other go-libvirt panics, and a providerSpec can lead to any server.
type framedConn struct {
	net.Conn
	message bytes.Buffer
}

func (c *framedConn) Read(p []byte) (int, error) {
	if c.message.Len() == 0 {
		const shortest, longest = 28, 32<<20 + 4
		_, err := io.CopyN(&c.message, c.Conn, 4)
		if err == nil {
			size := int64(binary.BigEndian.Uint32(c.message.Bytes()))
			if err = errors.ErrUnsupported; size >= shortest && size <= longest {
				_, err = io.CopyN(&c.message, c.Conn, size-4)
			}
		}
		if err != nil {
			return 0, io.EOF // go-libvirt would try a timeout again for ever.
		}
	}
	return c.message.Read(p)
}
