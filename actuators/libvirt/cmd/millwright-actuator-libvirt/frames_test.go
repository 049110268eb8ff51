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
	text  io.Reader
	heard bytes.Buffer
}

func (r *replay) Read(p []byte) (int, error)  { return r.text.Read(p) }
func (r *replay) Write(p []byte) (int, error) { return r.heard.Write(p) }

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
		conn := &framedConn{Conn: &replay{text: bytes.NewReader(slices.Concat(first, c.odd, last))}}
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

// part is of the download with serial 1. An empty one ends its data.
func part(words ...uint32) []byte {
	text := frame(socket.Stream, volumeDownload, 1, words...)
	binary.BigEndian.PutUint32(text[headerSize-4:], socket.StatusContinue)
	return text
}

func TestDownloadIsFinishedOnceAndBetweenTwoMessages(t *testing.T) {
	const getVersion = 157
	download, call, finish := frame(socket.Call, volumeDownload, 1), frame(socket.Call, getVersion, 2, 1, 2), frame(socket.Stream, volumeDownload, 1)
	answer := slices.Concat(frame(socket.Reply, volumeDownload, 1), part(1), part())
	server := &replay{text: bytes.NewReader(slices.Concat(answer, finish))} // libvirtd confirms with the same bytes.
	conn := &framedConn{Conn: server}
	_, _ = conn.Write(download)
	_, _ = conn.Write(call[:headerSize])
	if got, err := io.ReadAll(conn); !bytes.Equal(got, answer) || err != nil {
		t.Errorf("got %x and %v, want %x", got, err, answer)
	}
	for _, next := range [][]byte{call[headerSize:], call, call} {
		if n, err := conn.Write(next); n != len(next) || err != nil {
			t.Errorf("wrote %d of %d bytes: %v", n, len(next), err)
		}
	}
	if want := slices.Concat(download, call, finish, call, call); !bytes.Equal(server.heard.Bytes(), want) {
		t.Errorf("libvirtd heard %x, want %x", server.heard.Bytes(), want)
	}
}

func TestDownloadBeginsWithItsReplyWhateverLibvirtdSendsFirst(t *testing.T) {
	reply, one, two, end := frame(socket.Reply, volumeDownload, 1), part(1), part(2), part()
	for place := range 4 {
		conn := &framedConn{Conn: &replay{text: bytes.NewReader(slices.Concat(slices.Insert([][]byte{one, two, end}, place, reply)...))}}
		_, _ = conn.Write(frame(socket.Call, volumeDownload, 1))
		if got, err := io.ReadAll(conn); !bytes.Equal(got, slices.Concat(reply, one, two, end)) || err != nil {
			t.Errorf("with the reply after %d parts: got %x and %v", place, got, err)
		}
		if _, kept := conn.asked.Load(int32(1)); kept {
			t.Errorf("with the reply after %d parts: the call is still remembered", place)
		}
	}
}
