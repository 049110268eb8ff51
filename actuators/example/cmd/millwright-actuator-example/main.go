// Command millwright-actuator-example is a whole actuator, to copy from. Its
// cloud is a folder: an instance is a file, which takes a while to "boot".
package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/millwright-dev/millwright/actuators/sdk"
	actuatorv1 "github.com/millwright-dev/millwright/gen/millwright/actuator/v1"
)

func main() {
	dir := flag.String("dir", "", "the folder that holds the instances (required)")
	bootTime := flag.Duration("boot-time", 5*time.Second, "how long an instance takes to be provisioned")
	sdk.Main(func(context.Context) (sdk.Actuator, error) {
		root, err := os.OpenRoot(*dir)
		if err != nil {
			return nil, fmt.Errorf("--dir must name a folder: %w", err)
		}
		return &folder{root, *bootTime}, nil
	})
}

// spec is a Machine's providerSpec.value.
type spec struct {
	Image string `json:"image"`
}

var images = []string{"debian", "fedora"}

// record is an instance's file.
type record struct {
	ID    string            `json:"id"`
	Image string            `json:"image"`
	Owner *actuatorv1.Owner `json:"owner"`
	Ready time.Time         `json:"ready"`
}

// folder remembers nothing between calls, so any replica can take any call.
type folder struct {
	root     *os.Root
	bootTime time.Duration
}

// The SDK finds optional calls by type assertion, which a wrong signature would pass by.
var _ sdk.Watcher = (*folder)(nil)

const idPrefix = "example:///"

// idOf goes by the provider ID first, as a restored Machine has a new UID.
// Otherwise the UID is the idempotency key: unlike a name, it is never reused.
func idOf(m *actuatorv1.Machine) string {
	if id := m.GetProviderId(); id != "" {
		return strings.TrimPrefix(id, idPrefix)
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(m.GetOwner().GetUid())))
}

func (f *folder) Info() sdk.Info {
	return sdk.Info{Name: "example", ProvisioningTimeout: f.bootTime + time.Minute, SettleTime: time.Second}
}

func (f *folder) Create(ctx context.Context, req *actuatorv1.CreateRequest) (*actuatorv1.Instance, sdk.Error) {
	m := req.GetMachine()
	// Look first and validate second: a bad edit must not fail a Machine that has its instance.
	if in, err := f.read(idOf(m)); err != nil || in.GetState() != actuatorv1.InstanceState_INSTANCE_STATE_ABSENT {
		return in, err
	}
	s, err := sdk.DecodeSpec[spec](ctx, m.GetProviderSpec())
	if err != nil {
		return nil, err
	}
	if !slices.Contains(images, s.Image) {
		return nil, sdk.InvalidConfig("ImageNotFound", "there is no image %q, only %q", s.Image, images).WithField("image")
	}
	if err := f.write(record{ID: idOf(m), Image: s.Image, Owner: m.GetOwner(), Ready: time.Now().Add(f.bootTime)}); err != nil {
		return nil, sdk.Transient("WriteFailed", "%v", err)
	}
	sdk.Logger(ctx).InfoContext(ctx, "made an instance", "id", idOf(m))
	return f.read(idOf(m)) // It does not wait for the boot: the controller asks again.
}

func (f *folder) Get(_ context.Context, req *actuatorv1.GetRequest) (*actuatorv1.Instance, sdk.Error) {
	return f.read(idOf(req.GetMachine()))
}

// Delete reads no providerSpec, which may be invalid by now.
func (f *folder) Delete(_ context.Context, req *actuatorv1.DeleteRequest) (*actuatorv1.Instance, sdk.Error) {
	id := idOf(req.GetMachine())
	if in, err := f.read(id); err != nil || in.GetState() == actuatorv1.InstanceState_INSTANCE_STATE_ABSENT {
		return in, err
	}
	if err := f.root.Remove(id + ".instance"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, sdk.Transient("RemoveFailed", "%v", err)
	}
	return f.read(id)
}

func (f *folder) Watch(ctx context.Context, _ *actuatorv1.WatchRequest, stream *sdk.Stream) sdk.Error {
	return stream.Poll(ctx, time.Second, func(context.Context) (all []*actuatorv1.Instance, _ sdk.Error) {
		entries, err := fs.ReadDir(f.root.FS(), ".")
		if err != nil {
			return nil, sdk.Transient("ListFailed", "%v", err)
		}
		for _, entry := range entries {
			if id, ok := strings.CutSuffix(entry.Name(), ".instance"); ok {
				in, err := f.read(id)
				if err != nil {
					return nil, err
				}
				if in.GetState() != actuatorv1.InstanceState_INSTANCE_STATE_ABSENT {
					all = append(all, in)
				}
			}
		}
		return all, nil
	})
}

// write lets the "cloud" settle a race between replicas: of two links to one name, one fails.
func (f *folder) write(r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	draft := rand.Text() + ".draft"
	if err = f.root.WriteFile(draft, text, 0o600); err == nil {
		err = f.root.Link(draft, r.ID+".instance")
	}
	if errors.Is(err, fs.ErrExist) {
		err = nil
	}
	return errors.Join(err, f.root.Remove(draft))
}

func (f *folder) read(id string) (*actuatorv1.Instance, sdk.Error) {
	in := sdk.Absent(f.root.Name())
	sdk.CountCloudCall("Read")
	text, err := f.root.ReadFile(id + ".instance")
	if errors.Is(err, fs.ErrNotExist) {
		return in, nil
	}
	var r record
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil { // A lookup that failed never means "absent".
		return nil, sdk.Transient("ReadFailed", "instance %s: %v", id, err)
	}
	in.State, in.Power = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONED, actuatorv1.Power_POWER_ON
	in.Owner, in.ProviderId = r.Owner, idPrefix+r.ID
	if left := time.Until(r.Ready); left > 0 { // Slow work is progress, never an error.
		in.State, in.PollAfter = actuatorv1.InstanceState_INSTANCE_STATE_PROVISIONING, durationpb.New(left)
		in.Progress = &actuatorv1.Progress{Stage: "Booting", Message: "booting " + r.Image}
	}
	return in, nil
}
