//go:build unix && !(linux && (amd64 || arm64))

package sandbox

func prepareFilter(Limits) (install func() error) { return func() error { return nil } }
