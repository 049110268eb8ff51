package libvirtsim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
	xdr "github.com/stellar/go-xdr/xdr3"
)

const (
	remoteProgram = 0x20008086
	// A packet's length counts itself and the header.
	headerSize, maxPacket = 28, 32<<20 + 4
)

// Packet is one message of libvirt's RPC.
type Packet struct {
	socket.Header
	Payload []byte
}

// ReadPacket reads the next packet.
func ReadPacket(r io.Reader) (Packet, error) {
	var head struct {
		Length uint32
		Header socket.Header
	}
	if err := binary.Read(r, binary.BigEndian, &head); err != nil {
		return Packet{}, err
	}
	if head.Length < headerSize || head.Length > maxPacket {
		return Packet{}, fmt.Errorf("a packet claims %d bytes", head.Length)
	}
	p := Packet{head.Header, make([]byte, head.Length-headerSize)}
	_, err := io.ReadFull(r, p.Payload)
	return p, err
}

// Bytes is the packet as it is sent.
func (p Packet) Bytes() []byte {
	out := binary.BigEndian.AppendUint32(nil, uint32(headerSize+len(p.Payload)))
	out, _ = binary.Append(out, binary.BigEndian, p.Header) // A header has a fixed size.
	return append(out, p.Payload...)
}

// answer is a packet that belongs to the same call.
func (p Packet) answer(kind, status uint32, payload []byte) Packet {
	p.Type, p.Status, p.Payload = kind, status, payload
	return p
}

func (p Packet) failure(kind uint32, e *libvirt.Error) Packet {
	const levelError = 2
	return p.answer(kind, socket.StatusError, encode(struct {
		Code, Origin     uint32
		Message          libvirt.OptString
		Level            int32
		Domain           libvirt.OptDomain
		Str1, Str2, Str3 libvirt.OptString
		Int1, Int2       int32
		Network          libvirt.OptNetwork
	}{Code: e.Code, Message: libvirt.OptString{e.Message}, Level: levelError}))
}

func encode[T any](value T) []byte {
	var out bytes.Buffer
	if _, err := xdr.Marshal(&out, &value); err != nil {
		panic(err) // Every type of the protocol can be encoded.
	}
	return out.Bytes()
}

// libvirt puts these words before a message, by its code.
var prefixes = map[libvirt.ErrorNumber]string{
	libvirt.ErrInternalError: "internal error: ", libvirt.ErrInvalidArg: "invalid argument: ", libvirt.ErrOperationFailed: "operation failed: ",
	libvirt.ErrXMLError: "XML error: ", libvirt.ErrNoDomain: "Domain not found: ", libvirt.ErrNoNetwork: "Network not found: ",
	libvirt.ErrNoStoragePool: "Storage pool not found: ", libvirt.ErrNoStorageVol: "Storage volume not found: ",
	libvirt.ErrOperationInvalid: "Requested operation is not valid: ", libvirt.ErrConfigUnsupported: "unsupported configuration: ",
	libvirt.ErrNoDomainMetadata: "metadata not found: ", libvirt.ErrXMLInvalidSchema: "XML document failed to validate against schema: ",
}

func refuse(code libvirt.ErrorNumber, format string, args ...any) *libvirt.Error {
	return &libvirt.Error{Code: uint32(code), Message: prefixes[code] + fmt.Sprintf(format, args...)}
}

// first is an optional string's value, or "".
func first(s libvirt.OptString) string {
	if len(s) == 0 {
		return ""
	}
	return s[0]
}

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}
