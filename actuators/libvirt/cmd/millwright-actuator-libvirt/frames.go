package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
	xdr "github.com/stellar/go-xdr/xdr3"

	"github.com/millwright-dev/millwright/actuators/sdk"
)

// These are from libvirt's remote_protocol.x. go-libvirt keeps its own list private.
const (
	remoteProgram                             = 0x20008086
	headerSize, maxMessageSize                = 28, 32<<20 + 4
	connectOpen, volumeUpload, volumeDownload = 1, 208, 209
)

// The replies that have a list, and the events that we ask for, by their procedures.
var (
	listReplies = map[uint32]func([]byte) bool{
		66: holds[libvirt.AuthListRet], 273: holds[libvirt.ConnectListAllDomainsRet], 281: holds[libvirt.ConnectListAllStoragePoolsRet],
		282: holds[libvirt.StoragePoolListAllVolumesRet], 341: holds[libvirt.NetworkGetDhcpLeasesRet], 353: holds[libvirt.DomainInterfaceAddressesRet],
	}
	knownEvents = map[uint32]func([]byte) bool{
		318: holds[libvirt.DomainEventCallbackLifecycleMsg], 354: holds[libvirt.DomainEventCallbackDeviceAddedMsg], 379: holds[libvirt.DomainEventCallbackMetadataChangeMsg],
	}
)

// holds reports whether a payload has all that it claims to. go-libvirt would allocate a list of any length.
func holds[Message any](payload []byte) bool {
	_, err := xdr.UnmarshalWithOptions(bytes.NewReader(payload), new(Message), xdr.DecodeOptions{MaxInputLen: len(payload) + 1})
	return err == nil
}

// framedConn passes on only whole and sound messages that were asked for. Others can make
// go-libvirt panic or run out of memory, which would end the calls to every host.
type framedConn struct {
	net.Conn
	message bytes.Buffer
	// accepted is set once libvirtd has agreed to open the connection, and opened is closed once go-libvirt has taken that in.
	accepted bool
	opened   <-chan struct{}
	// asked has the procedure of each call that is under way, by its serial.
	asked sync.Map
	// unsent is the rest of the message that is being written.
	unsent int
	// downloading has the serials of the downloads whose data has begun.
	downloading sync.Map
	// unfinished has the headers of the downloads whose data has ended, until libvirtd is told.
	unfinished sync.Map
}

type frameHead struct {
	Size uint32
	socket.Header
}

// Write relies on go-libvirt to flush each message before it begins the next.
func (c *framedConn) Write(p []byte) (int, error) {
	var head frameHead
	if _, err := binary.Decode(p, binary.BigEndian, &head); c.unsent <= 0 && err == nil {
		if err := c.finishDownloads(); err != nil {
			return 0, err
		}
		if c.unsent = int(head.Size); head.Type == socket.Call {
			c.asked.Store(head.Serial, head.Procedure)
			sdk.CountCloudCall("RPC")
		}
	}
	c.unsent -= len(p)
	return c.Conn.Write(p)
}

func (c *framedConn) Read(p []byte) (int, error) {
	for c.message.Len() == 0 {
		if c.accepted {
			<-c.opened // A hang-up before that races with go-libvirt's own set-up.
		}
		var head frameHead
		if binary.Read(io.TeeReader(c.Conn, &c.message), binary.BigEndian, &head) != nil || head.Size < headerSize || head.Size > maxMessageSize {
			return 0, io.EOF
		} else if _, err := io.CopyN(&c.message, c.Conn, int64(head.Size-headerSize)); err != nil {
			return 0, io.EOF // go-libvirt would try a timeout again for ever.
		}
		if expected, isSound := c.expects(head.Header); !expected {
			c.message.Reset()
		} else if isSound != nil && !isSound(c.message.Bytes()[headerSize:]) {
			return 0, io.EOF
		} else if head.Procedure == volumeDownload && head.Status != socket.StatusError {
			c.followDownload(head)
		}
		c.accepted = head.Procedure == connectOpen && head.Status == socket.StatusOK
	}
	return c.message.Read(p)
}

// expects also returns the check that a message's payload needs, if any.
func (c *framedConn) expects(head socket.Header) (expected bool, isSound func([]byte) bool) {
	if head.Program != remoteProgram {
		return false, nil
	} else if isSound := knownEvents[head.Procedure]; isSound != nil {
		return true, isSound
	} else if procedure, _ := c.asked.Load(head.Serial); procedure != head.Procedure {
		return false, nil
	}
	streams := head.Procedure == volumeUpload || head.Procedure == volumeDownload
	if !streams || head.Status == socket.StatusError || head.Type == socket.Stream && head.Status == socket.StatusOK {
		c.asked.Delete(head.Serial)
	}
	return true, valueIf(head.Status != socket.StatusError, listReplies[head.Procedure])
}
