package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestPackIgnoresTimesAndTheUmask(t *testing.T) {
	packed := func(umask fs.FileMode, modified time.Time) []byte {
		var out bytes.Buffer
		if err := pack(&out, fstest.MapFS{
			"trimtab":       {Data: []byte("code"), Mode: 0o777 &^ umask, ModTime: modified},
			"third/LICENSE": {Data: []byte("terms"), Mode: 0o666 &^ umask, ModTime: modified},
		}, "top", time.Unix(1000, 0)); err != nil {
			t.Fatal(err)
		}
		return out.Bytes()
	}
	first := packed(0o077, time.Unix(1, 0))
	if !bytes.Equal(first, packed(0o002, time.Now())) {
		t.Error("the same files gave different archives")
	}

	unzipped, err := gzip.NewReader(bytes.NewReader(first))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		content, readErr := io.ReadAll(archive)
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprintf("%s %o %d %s", header.Name, header.Mode, header.ModTime.Unix(), content))
	}
	want := []string{"top/ 755 1000 ", "top/third/ 755 1000 ", "top/third/LICENSE 644 1000 terms", "top/trimtab 755 1000 code"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("entries (-want +got):\n%s", diff)
	}
}
