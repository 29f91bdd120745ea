package cli

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trimtab-dev/trimtab/internal/process/version"
)

func TestVersion(t *testing.T) {
	t.Parallel()
	want := version.Get()
	for _, arg := range []string{"version", "--version"} {
		if diff := cmp.Diff(outcome{Stdout: "trimtab " + want.String() + "\n"}, runTrimtab(t, "", arg)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", arg, diff)
		}
	}
	var got map[string]string
	if err := json.Unmarshal([]byte(runTrimtab(t, "", "version", "-o", "json").Stdout), &got); err != nil {
		t.Fatal(err)
	}
	if got["version"] != want.Version || got["go"] != runtime.Version() || got["platform"] != runtime.GOOS+"/"+runtime.GOARCH {
		t.Errorf("-o json gives %v, want %+v", got, want)
	}
}
