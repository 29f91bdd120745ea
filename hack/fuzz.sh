#!/usr/bin/env bash
# Runs each fuzz target for the given time. An input that fails is saved in the package's testdata/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

fuzztime="${1:?usage: hack/fuzz.sh DURATION}"
corpus="$(go env GOCACHE)/fuzz/$(go list -m)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT

for file in $(grep -rl --include '*_test.go' '^func Fuzz' cmd internal pkg | sort); do
  package="$(dirname "$file")"
  # `go test -fuzz` would instrument every dependency too, and so compile Kubernetes, CUE and Helm afresh.
  go test -vet=off -c -gcflags=-d=libfuzzer -o "$work/test" "./$package"
  for target in $(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$file"); do
    echo "=== $package $target"
    if ! (cd "$package" && "$work/test" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$fuzztime" \
      -test.fuzzcachedir "$corpus/$package") | tee "$work/log"; then
      # On a busy machine Go can report the end of its own time as a failure. That one has no input.
      if grep -q 'Failing input' "$work/log" || ! grep -qx ' *context deadline exceeded' "$work/log"; then
        exit 1
      fi
      echo "=== that was only the end of the time: $target passed"
    fi
  done
done
