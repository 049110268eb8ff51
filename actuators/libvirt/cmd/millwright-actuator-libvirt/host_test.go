package main

import (
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

func TestOnlyWholeMessagesReachTheClient(t *testing.T) {
	message := func(size uint32, body int) string {
		return string(append(binary.BigEndian.AppendUint32(nil, size), make([]byte, body)...))
	}
	good := message(28, 24) + message(5000, 4996)
	for name, bad := range map[string]string{"nothing": "", "too short": message(4, 60), "cut off": message(100, 50), "a web server": "HTTP/1.1 400 Bad Request\r\n"} {
		client, server := net.Pipe()
		go func() { _, _ = io.WriteString(server, good+bad); server.Close() }()
		got, err := io.ReadAll(&framedConn{Conn: client})
		if client.Close(); string(got) != good || err != nil {
			t.Errorf("%s: got %d bytes and %v, want %d and the end", name, len(got), err, len(good))
		}
	}
}

func TestClassify(t *testing.T) {
	for err, want := range map[error]string{
		libvirt.Error{Code: 88}: "ERROR_CODE_UNAUTHORIZED",
		libvirt.Error{Code: 67}: "ERROR_CODE_INVALID_CONFIG",
		libvirt.Error{Code: 1, Message: "cannot set up guest memory: Cannot allocate memory"}: "ERROR_CODE_INSUFFICIENT_CAPACITY",
		libvirt.Error{Code: 38, Message: "cannot write: No space left on device"}:             "ERROR_CODE_INSUFFICIENT_CAPACITY",
		libvirt.Error{Code: 55}: "ERROR_CODE_TRANSIENT",
		libvirt.Error{Code: 42}: "ERROR_CODE_TRANSIENT",
		libvirt.ErrInterrupted:  "ERROR_CODE_TRANSIENT",
	} {
		if got := classify(err).Code().String(); got != want {
			t.Errorf("%#v: got %s", err, got)
		}
	}
}
