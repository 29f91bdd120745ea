// Package manifest reads Kubernetes objects from YAML and JSON.
//
// A file gives the values that kubectl would send to the API server, and every value remembers its line. Text is UTF-8,
// or UTF-16 with a byte-order mark. A fault is an [*Error] that names the file, the line and the cause. Input past a
// limit is refused before it is expanded.
//
// # Input files
//
// A folder stands for its `.yaml`, `.yml` and `.json` files in name order, except hidden ones. Links to folders are not
// followed, and URLs are not fetched. A file holds YAML documents, or JSON objects in a stream or an array, with any
// line ends. A `List` or `PodList` is unpacked.
//
// Values are those that kubectl would send, YAML 1.1's surprises included: `yes` and `off` are booleans, `0644` is 420,
// and `1.10` is 1.1. Keys from `<<: *base` replace those above it. `.inf` and `.nan` are errors. A repeated key takes
// its last value, with a warning. A syntax error may be placed at the start of the enclosing block. The limits are:
//
//   - 16 MiB in one file or standard input, and 128 MiB in all files together.
//   - 400,000 keys and values in one document or item of a List, estimated from the punctuation before parsing.
//   - 1,000,000 keys and values in one file, except for `trimtab podmeta explain`, which reads one object at a time.
//   - 200 levels of maps and lists.
//   - 100,000 values and 16 MiB of text that one file's aliases expand to.
package manifest
