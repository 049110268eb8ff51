package sandbox

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// EtcdURL leads to the store behind the API server, which outlasts its restarts.
func (s *Sandbox) EtcdURL() string { return s.apiServer.EtcdURL.String() }

// RestartAPIServer kills kube-apiserver, and returns once another serves in its place.
func (s *Sandbox) RestartAPIServer() error {
	// envtest keeps the process to itself, and would only ask it to stop.
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if command, _ := os.ReadFile(path); bytes.Contains(command, []byte("\x00--cert-dir="+s.apiServer.CertDir+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return errors.Join(syscall.Kill(pid, syscall.SIGKILL), s.apiServer.Stop(), s.apiServer.Start())
		}
	}
	return errors.Join(err, errors.New("kube-apiserver is not among the processes in /proc"))
}
