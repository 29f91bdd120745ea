// Package release tests what is shipped.
//
// It runs hack/release.sh and hack/verify-compatibility.sh in small git repositories. These have the real scripts, tools
// and manifests, and a command and a public package of a few lines, which compile in seconds. On Linux it also builds the
// real images with ko, and runs them under bubblewrap.
package release
