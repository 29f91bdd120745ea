#!/usr/bin/env bash
# Fails if the public Go API or a CRD has changed incompatibly since the commit in hack/baseline.txt.
set -euo pipefail

refuse() { echo "$0: $*" >&2 && exit 2; }
[[ $# == 0 ]] || refuse "it takes no argument: name the commit in hack/baseline.txt"
CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."
export GOWORK=off

# An editor may have added a byte order mark or carriage returns.
baseline=$(LC_ALL=C sed $'1s/^\xef\xbb\xbf//; s/#.*//; s/[[:space:]]//g; /^$/d' hack/baseline.txt)
if [[ -z $baseline ]]; then
  echo "hack/baseline.txt names no commit, so the Go API and the CRDs are compared with nothing."
  exit
fi
# A branch or a tag could move, and take the promise with it.
hash='^[0-9a-fA-F]{40}([0-9a-fA-F]{24})?$'
[[ $baseline =~ $hash ]] || refuse "hack/baseline.txt must hold one commit's full hash, not '$baseline': see git rev-parse 'TAG^{commit}'"
git cat-file -e "$baseline^{commit}" 2>/dev/null ||
  refuse "this clone lacks $baseline, which hack/baseline.txt names: run git fetch origin $baseline, or git fetch --unshallow"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/old"
git archive "$baseline" | tar -x -f - -C "$scratch/old"
module=$(go list -m)
apidiff=$(go -C hack/tools tool -n apidiff)

# run FOLDER ARGUMENT... runs apidiff there, without its notes on the internal packages that it leaves out.
run() {
  (cd "$1" && "$apidiff" -m "${@:2}") 2>"$scratch/log" || { sed '/^Ignoring internal/d' "$scratch/log" >&2 && exit 2; }
}
# Recording the baseline compiles it, so the record is kept. The tool's path changes with its version and with Go's.
record=bin/baseline-$(echo "$baseline $apidiff" | git hash-object --stdin).api
if [[ ! -f $record ]]; then
  run "$scratch/old" -w "$scratch/old.api" "$module/pkg"
  mkdir -p bin
  mv "$scratch/old.api" "$record"
fi
run . -w "$scratch/new.api" "$module/pkg"
# It exits with 0 whatever it finds.
run . -incompatible "$record" "$scratch/new.api" >"$scratch/breaks"

failed=0
if [[ -s $scratch/breaks ]]; then
  cat "$scratch/breaks"
  failed=1
fi
go run ./hack/crddiff "$scratch/old/config" config || failed=1
if ((failed)); then
  echo "This is not compatible with $baseline: see docs/compatibility.md" >&2
  exit 1
fi
echo "The Go API and the CRDs are compatible with $baseline."
