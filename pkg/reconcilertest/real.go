package reconcilertest

import "errors"

var errNoReal = errors.New("rows cannot run on a real cluster yet")

type realClusters struct{}

func (*realClusters) open(string, *journal) (backend, error) { return nil, errNoReal }
func (*realClusters) stop() error                            { return nil }
func (*run) catchUp()                                        {}
func (*run) atRest() bool                                    { return true }
func (*run) serveHooks() error                               { return errNoReal }
