package release

import (
	"strings"
	"testing"
)

const verify = "hack/verify-compatibility.sh"

func TestCompatibility(t *testing.T) {
	r := newRepository(t)
	r.write("hack/baseline.txt", "\ufeff# As an editor on Windows saves it.\r\n"+r.commit()+" \r\n")

	r.write("pkg/greet/more.go", "package greet\n\nfunc Goodbye() {}\n")
	r.write("pkg/internal/words/words.go", "package words\n")
	r.expect(verify, 0, "are compatible")

	r.write("pkg/greet/greet.go", "package greet\n\nfunc Hello(name string, times int) {}\n")
	r.expect(verify, 1, "Hello: changed", "not compatible")

	r.expect("rm config/300-crd-target.yaml && "+verify, 1, "targets.trimtab.dev: removed", "not compatible")

	const hello, targets = "- `greet.Hello` takes a count.\r\n", "- Delete the `targets.trimtab.dev`.\r\n"
	r.write("CHANGELOG.md", "## Unreleased\r\n### Upgrade steps\r\n"+targets+"### Changes\r\n"+hello+"## v0.1.0\r\n### Upgrade steps\r\n"+hello)
	r.expect(verify, 1, "No upgrade step names `greet.Hello`")
	r.write("CHANGELOG.md", "## Unreleased\r\n### Upgrade steps\r\n"+hello)
	r.expect(verify, 1, "No upgrade step names `targets.trimtab.dev`")
	r.write("CHANGELOG.md", "## Unreleased\r\n### Upgrade steps\r\n"+hello+targets)
	r.expect(verify, 0, "gives the upgrade steps")
}

func TestBaselines(t *testing.T) {
	r := newRepository(t)
	r.expect(verify, 2, "must hold one commit's full hash")
	r.write("hack/baseline.txt", "HEAD\n")
	r.expect(verify, 2, "must hold one commit's full hash")
	r.write("hack/baseline.txt", strings.Repeat("1", 40))
	r.expect(verify, 2, "this clone lacks")
}
