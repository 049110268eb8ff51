package nocloud

import (
	"bytes"
	"io"
	"maps"
	"os"
	"testing"

	"github.com/kdomanski/iso9660"
)

func TestImageHoldsBothFilesAndLeavesNoCopy(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	made, err := Image("id", "123", []byte("#cloud-config\n"))
	if err != nil {
		t.Fatal(err)
	}
	image, err := iso9660.OpenImage(bytes.NewReader(made))
	if err != nil {
		t.Fatal(err)
	}
	label, _ := image.Label()
	root, _ := image.RootDir()
	files, _ := root.GetChildren()
	got := map[string]string{}
	for _, file := range files {
		text, _ := io.ReadAll(file.Reader())
		got[file.Name()] = string(text)
	}
	if want := (map[string]string{"user-data": "#cloud-config\n", "meta-data": "instance-id: \"id\"\nlocal-hostname: \"123\"\n"}); label != "cidata" || !maps.Equal(got, want) {
		t.Errorf("image %q holds %q", label, got)
	}
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
