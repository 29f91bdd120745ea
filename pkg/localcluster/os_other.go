//go:build !unix

package localcluster

import "io/fs"

func ownedByUser(fs.FileInfo) bool { return false }
