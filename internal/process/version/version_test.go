package version

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	built := func(version string, settings ...debug.BuildSetting) *debug.BuildInfo {
		return &debug.BuildInfo{Main: debug.Module{Version: version}, Settings: settings}
	}
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "0123456789abcdef"}
	for name, tc := range map[string]struct {
		got  Info
		want string
	}{
		"an archive":       {describe("v1.2.3", "fedcba9876543210", built("v0.1.0", revision)), "v1.2.3 (commit fedcba987654, "},
		"go install":       {describe("", "", built("v0.1.0")), "v0.1.0 ("},
		"a dirty checkout": {describe("", "", built("v0.1.0+dirty", revision)), "v0.1.0+dirty (commit 0123456789ab, "},
		"go run":           {describe("", "", built("(devel)")), "devel ("},
		"no record":        {describe("", "", nil), "devel ("},
	} {
		if want := tc.want + runtime.Version() + ", " + runtime.GOOS + "/" + runtime.GOARCH + ")"; tc.got.String() != want {
			t.Errorf("%s: got %s, want %s", name, tc.got, want)
		}
	}
}
