// Package docs holds the manual to the repository. Its tests fail on a broken relative link or anchor, on a command
// that names a subcommand or flag of trimtab or a path in the repository that does not exist, and on a Go or YAML block
// that is not a copy of a file that CI runs. The line above such a block names the file, and the parts of it to show:
//
//	<!-- source: examples/website/controller.go Controller Reconciler.Reconcile -->
//	<!-- source: examples/demo/2-shop.yaml Application Service/web -->
//
// A part of a Go file is a top-level declaration, and a part of a YAML file is a document, as KIND or KIND/NAME. With no
// part, the block is the whole file. `make generate` fills the blocks in.
//
// Two kinds of block have no file, and say so:
//
//	<!-- no source: output -->
//	<!-- no source: another project's code -->
package docs
