package conversion_test

import "github.com/trimtab-dev/trimtab/pkg/internal/testkit"

type (
	DiskV1 = testkit.DiskV1
	DiskV2 = testkit.DiskV2
	DiskV3 = testkit.DiskV3
)

const diskCRD = testkit.DiskCRD
