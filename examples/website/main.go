// Command website is a whole controller: each Website gets a Deployment and a Service that serve a ConfigMap's files.
package main

import "github.com/trimtab-dev/trimtab/pkg/sharedmain"

func main() { sharedmain.Main("website-controller", Controller) }
