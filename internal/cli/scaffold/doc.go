// Package scaffold writes a controller's repository, and adds kinds, versions and webhooks to one.
//
//   - Names are checked before anything is written, and a failure removes what had been.
//   - No existing file is replaced. [Add] inserts entries into the main file, and a marker above the stored version of a
//     kind that gains a second. Otherwise it changes only what the repository's generators own.
//   - [New] runs no generator. It writes, byte for byte, what the pinned ones would: the templates under
//     templates/generated, and the module files, are their output for stand-in names. After raising a dependency or
//     changing a type's template, run go generate here.
package scaffold

//go:generate go run ./refresh
