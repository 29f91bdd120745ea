// Package upgrade lets the controller of the release in hack/baseline.txt fill a cluster, and then hands that cluster to
// the controller of the working tree. The release is taken from the git history, and built in the user's cache.
package upgrade
