package main

import (
	"bytes"
	"encoding/binary"

	"github.com/digitalocean/go-libvirt/socket"
)

// followDownload puts a download's reply just before its data, and notes its end. libvirtd may send
// data ahead of the reply, and go-libvirt would then end the download early, with no error.
func (c *framedConn) followDownload(head frameHead) {
	if head.Type == socket.Reply {
		c.message.Reset()
		return
	}
	if _, begun := c.downloading.LoadOrStore(head.Serial, true); !begun {
		reply := frameHead{headerSize, head.Header}
		reply.Type, reply.Status = socket.Reply, socket.StatusOK
		text, _ := binary.Append(nil, binary.BigEndian, reply) // Its size is fixed.
		c.message = *bytes.NewBuffer(append(text, c.message.Bytes()...))
	}
	if head.Size == headerSize { // That ends the data.
		c.asked.Delete(head.Serial)
		c.downloading.Delete(head.Serial)
		c.unfinished.Store(head.Header, true)
	}
}

// finishDownloads sends what go-libvirt leaves out. libvirtd would keep a file open for each until the connection ends.
func (c *framedConn) finishDownloads() error {
	for key := range c.unfinished.Range {
		c.unfinished.Delete(key)
		finish := frameHead{headerSize, key.(socket.Header)}
		finish.Status = socket.StatusOK
		if err := binary.Write(c.Conn, binary.BigEndian, finish); err != nil {
			return err
		}
	}
	return nil
}
