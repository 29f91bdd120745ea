// Package manifest reads Kubernetes objects from YAML and JSON.
//
// A file gives the values that kubectl would send to the API server, and every value remembers its line. Text is UTF-8,
// or UTF-16 with a byte-order mark. A fault is an [*Error] that names the file, the line and the cause. Input past a
// limit is refused before it is expanded.
package manifest
