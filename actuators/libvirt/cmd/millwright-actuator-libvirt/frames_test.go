package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt/socket"
)

// replay is a server that says its piece, whatever it is asked.
type replay struct {
	net.Conn
	text io.Reader
}

func (r replay) Read(p []byte) (int, error) { return r.text.Read(p) }
func (replay) Write(p []byte) (int, error)  { return len(p), nil }

func frame(kind, procedure uint32, serial int32, words ...uint32) []byte {
	head := frameHead{uint32(headerSize + 4*len(words)), socket.Header{Program: remoteProgram, Procedure: procedure, Type: kind, Serial: serial}}
	text, _ := binary.Append(nil, binary.BigEndian, head)
	text, _ = binary.Append(text, binary.BigEndian, words)
	return text
}

func TestOnlySoundMessagesReachTheClient(t *testing.T) {
	const listDomains, addresses, getVersion, graphicsEvent, metadataEvent, huge = 273, 353, 157, 323, 379, 1<<31 - 1
	sized := func(size uint32, text []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, size), text[4:]...)
	}
	first, last := frame(socket.Reply, listDomains, 1, 0, 0), frame(socket.Reply, getVersion, 4, make([]uint32, 2000)...)
	for name, c := range map[string]struct {
		odd    []byte
		goesOn bool
	}{
		"nothing":                    {nil, true},
		"too short":                  {sized(4, first), false},
		"cut off":                    {sized(1<<20, first), false},
		"a web server":               {[]byte("HTTP/1.1 400 Bad Request\r\n"), false},
		"a list that is not there":   {frame(socket.Reply, listDomains, 2, huge), false},
		"one within a list":          {frame(socket.Reply, addresses, 3, 1, 0, 0, huge), false},
		"one in an event":            {frame(socket.Message, metadataEvent, 1, 0, 0, 0, 0, 0, 0, 0, 0, huge), false},
		"one under another's number": {frame(socket.Reply, getVersion, 2, huge), true},
		"an event that is not ours":  {frame(socket.Message, graphicsEvent, 1, huge), true},
		"a second reply":             {first, true},
	} {
		conn := &framedConn{Conn: replay{text: bytes.NewReader(slices.Concat(first, c.odd, last))}}
		for i, procedure := range []uint32{listDomains, listDomains, addresses, getVersion} {
			call := frame(socket.Call, procedure, int32(i+1), make([]uint32, 20)...)
			_, _ = conn.Write(call[:40])
			_, _ = conn.Write(call[40:])
		}
		want := slices.Concat(first, valueIf(c.goesOn, last))
		if got, err := io.ReadAll(conn); !bytes.Equal(got, want) || err != nil {
			t.Errorf("%s: got %d bytes and %v, want %d and the end", name, len(got), err, len(want))
		}
	}
}

func TestDownloadBeginsWithItsReplyWhateverLibvirtdSendsFirst(t *testing.T) {
	part := func(words ...uint32) []byte {
		text := frame(socket.Stream, volumeDownload, 1, words...)
		binary.BigEndian.PutUint32(text[headerSize-4:], socket.StatusContinue)
		return text
	}
	reply, one, two, end := frame(socket.Reply, volumeDownload, 1), part(1), part(2), part()
	for place := range 4 {
		conn := &framedConn{Conn: replay{text: bytes.NewReader(slices.Concat(slices.Insert([][]byte{one, two, end}, place, reply)...))}}
		_, _ = conn.Write(frame(socket.Call, volumeDownload, 1))
		if got, err := io.ReadAll(conn); !bytes.Equal(got, slices.Concat(reply, one, two, end)) || err != nil {
			t.Errorf("with the reply after %d parts: got %x and %v", place, got, err)
		}
		if _, kept := conn.asked.Load(int32(1)); kept {
			t.Errorf("with the reply after %d parts: the call is still remembered", place)
		}
	}
}
