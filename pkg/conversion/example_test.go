package conversion_test

import (
	"fmt"

	"github.com/trimtab-dev/trimtab/pkg/conversion"
)

func toV2(from *DiskV1, to *DiskV2) error {
	to.Size = from.GiB
	conversion.Unstash(to, "class", &to.Class)
	return nil
}

func toV1(from *DiskV2, to *DiskV1) error {
	to.GiB = from.Size
	return conversion.Stash(to, "class", from.Class) // v1 has no field for it.
}

var Versions = conversion.Define("disk-versions", conversion.Between(toV2, toV1))

var Storage = conversion.Migrate("disk-storage", "disks.example.com")

// Definitions go to sharedmain.Main, or to a table.
func Example() {
	fmt.Println(Versions.Name(), Storage.Name())
	// Output: disk-versions disk-storage
}
