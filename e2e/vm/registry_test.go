//go:build vm

package vm

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/millwright-dev/millwright/e2e/internal/lab"
)

// The guest's containerd knows these two.
const (
	registryAddress = lab.Address + ":5000"
	busyboxImage    = "registry.lab/busybox:lab"
)

// startRegistry serves the images that guests pull, under any tag.
func startRegistry(ctx context.Context) error {
	agent, agentErr := tarball.ImageFromPath(tools+"/images/millwright-agent-lab-linux-amd64.tar", nil)
	busybox, busyboxErr := busybox()
	listener, listenErr := new(net.ListenConfig).Listen(ctx, "tcp", registryAddress)
	if err := errors.Join(agentErr, busyboxErr, listenErr); err != nil {
		return err
	}
	routes := http.NewServeMux()
	go http.Serve(listener, routes) //nolint:errcheck // It ends with the lab.
	return errors.Join(publish(routes, "millwright-agent", agent), publish(routes, "busybox", busybox))
}

func publish(routes *http.ServeMux, name string, image v1.Image) error {
	serve := func(path, mediaType string, data []byte) {
		routes.HandleFunc("GET /v2/"+name+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", mediaType)
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
		})
	}
	manifest, manifestErr := image.Manifest()
	rawManifest, rawErr := image.RawManifest()
	config, configErr := image.RawConfigFile()
	layers, layersErr := image.Layers()
	if err := errors.Join(manifestErr, rawErr, configErr, layersErr); err != nil {
		return err
	}
	serve("/manifests/{reference}", string(manifest.MediaType), rawManifest)
	serve("/blobs/"+manifest.Config.Digest.String(), string(manifest.Config.MediaType), config)
	for i, described := range manifest.Layers {
		layer, err := layers[i].Compressed()
		if err != nil {
			return err
		}
		data, err := io.ReadAll(layer)
		if err := errors.Join(err, layer.Close()); err != nil {
			return err
		}
		serve("/blobs/"+described.Digest.String(), string(described.MediaType), data)
	}
	return nil
}

// idle ends on SIGTERM. A container that did not would hold up every drain and reboot.
const idle = `trap exit TERM; /busybox sleep 1d & wait`

// busybox serves as the pause image too.
func busybox() (v1.Image, error) {
	program, err := os.ReadFile(tools + "/guest/busybox")
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	headerErr := w.WriteHeader(&tar.Header{Name: "busybox", Mode: 0o755, Size: int64(len(program))})
	_, writeErr := w.Write(program)
	closeErr := w.Close()
	layer, layerErr := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	image, configErr := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/busybox", "sh", "-c", idle}},
	})
	if err := errors.Join(headerErr, writeErr, closeErr, layerErr, configErr); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}
