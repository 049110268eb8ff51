package libvirt

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/kdomanski/iso9660"
	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"

	"github.com/millwright-dev/millwright/e2e/internal/libvirtsim"
)

type ignitionConfig struct {
	Passwd struct {
		Users []struct{ PasswordHash string }
	}
	Storage struct {
		Files []struct {
			Path     string
			Contents struct{ Source string }
		}
	}
}

// ignitionOf reads the config from where Ignition does under QEMU.
func (w *world) ignitionOf(m *machine) (config ignitionConfig) {
	w.Helper()
	for _, info := range w.definitionOf(m).SysInfo {
		if info.FWCfg != nil && info.FWCfg.Entry[0].Name == "opt/com.coreos/config" {
			w.check(json.Unmarshal(w.download(info.FWCfg.Entry[0].File), &config))
			return config
		}
	}
	w.Fatal("the domain has no Ignition config")
	return config
}

// noCloudOf reads the files of the disk that cloud-init would find.
func (w *world) noCloudOf(m *machine) map[string]string {
	w.Helper()
	disks := w.definitionOf(m).Devices.Disks
	if len(disks) != 2 || disks[1].Target.Bus != "virtio" {
		w.Fatalf("a cloud kernel finds no second disk in %+v", disks)
	}
	image := must(iso9660.OpenImage(bytes.NewReader(w.download(disks[1].Source.File.File))))
	w.equal("the label", must(image.Label()), "cidata")
	files := map[string]string{}
	for _, file := range must(must(image.RootDir()).GetChildren()) {
		files[file.Name()] = string(must(io.ReadAll(file.Reader())))
	}
	return files
}

func TestIgnitionGetsItsConfigAndHostname(t *testing.T) {
	w := newWorld(t)
	key := w.addFile("worker.ign", ignition)
	for suffix, c := range map[string]struct {
		userData string
		edit     func(*spec)
	}{
		"detected": {ignition, func(*spec) {}},
		"saved":    {"\uFEFF" + ignition + "\r\n", func(s *spec) { s.Ignition = &libvirtsim.UserDataSpec{UserDataSecret: "worker"} }},
		"key":      {"", func(s *spec) { s.IgnKey = key.Key }},
	} {
		w.userData = c.userData
		m := w.running(suffix, c.edit)
		config := w.ignitionOf(m)
		hostname := config.Storage.Files[0]
		w.equal(suffix, []string{config.Passwd.Users[0].PasswordHash, hostname.Path, string(must(dataurl.DecodeString(hostname.Contents.Source)).Data)},
			[]string{"very-secret", "/etc/hostname", w.name(suffix) + "\n"})
		if text := must(w.l.DomainGetXMLDesc(w.domain(w.name(suffix)), 0)) + w.actuator.logs(); strings.Contains(text, "very-secret") {
			w.Error("the user data is in the domain's XML or in the log")
		}
		w.remove(m)
	}
	w.equal("what the host holds", w.contents(), []string{baseVolume, key.Name})
	w.equal("the key's volume", string(w.download(key.Key)), ignition)
}

func TestCloudInitGetsItsDataAndHostname(t *testing.T) {
	w := newWorld(t)
	const config = "#cloud-config\nruncmd: [\"echo '<é&>' $HOME\"]\n"
	for suffix, c := range map[string]struct {
		userData, want string
		edit           func(*spec)
	}{
		"config": {config, config, func(*spec) {}},
		"none":   {"", "", func(*spec) {}},
		"script": {"echo hello\n", "#!/bin/bash\necho hello\n", func(s *spec) { s.CloudInit = &libvirtsim.UserDataSpec{UserDataSecret: "worker"} }},
	} {
		w.userData = c.userData
		m := w.running(suffix, c.edit)
		files := w.noCloudOf(m)
		var meta struct {
			ID       string `json:"instance-id"`
			Hostname string `json:"local-hostname"`
		}
		w.check(yaml.Unmarshal([]byte(files["meta-data"]), &meta))
		w.equal(suffix, []any{len(files), files["user-data"], meta.Hostname, meta.ID != ""}, []any{2, c.want, w.name(suffix), true})
		w.remove(m)
	}
	w.isBare()
}

// An upload never shortens a volume.
func TestUserDataMendedBeforeTheStartArrivesWhole(t *testing.T) {
	w := newWorld(t)
	m := w.placed("a")
	w.check(w.l.NetworkDestroy(w.network))
	w.userData = strings.Replace(ignition, "very-secret", strings.Repeat("stale", 1000), 1)
	w.fails("with the network stopped", errorOf(w.create(m)), transient)
	w.check(w.l.NetworkCreate(w.network))
	w.userData = ignition
	w.equal("the password", w.ignitionOf(w.provision(m)).Passwd.Users[0].PasswordHash, "very-secret")
}
