#!/usr/bin/env bash
# Fails if the public Go API or a CRD has changed incompatibly since the commit in hack/baseline.txt, unless
# CHANGELOG.md gives the upgrade step.
set -euo pipefail

refuse() { echo "$0: $*" >&2 && exit 2; }
[[ $# == 0 ]] || refuse "it takes no argument: name the commit in hack/baseline.txt"
CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.."
export GOWORK=off

# An editor may have added a byte order mark or carriage returns.
baseline=$(LC_ALL=C sed $'1s/^\xef\xbb\xbf//; s/#.*//; s/[[:space:]]//g; /^$/d' hack/baseline.txt)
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
go build -o "$scratch/crddiff" ./hack/crddiff
# It exits with 1 if it lists a break.
"$scratch/crddiff" "$scratch/old/config" config >>"$scratch/breaks" || [[ $? == 1 ]]

# Steps under an earlier release's heading excuse nothing.
steps=$(awk '{sub(/[[:space:]]+$/, "")} /^## / {release = $0} /^##+ / {section = $0}
  release == "## Unreleased" && section == "### Upgrade steps"' CHANGELOG.md)

failed=0
while IFS= read -r line; do
  # "- ./children.(*Set).Sync: removed" is about children.Set.Sync.
  name=$(sed -E "s/^- //; s/(: |, method set of ).*//; s#^package $module/##; s#^\./([^.]*/)?##; s/[()*]//g; s/\[[^]]+\]//g" <<<"$line")
  if [[ $steps != *"\`$name\`"* ]]; then
    echo "$line"
    echo "  No upgrade step names \`$name\`."
    failed=1
  fi
done <"$scratch/breaks"
if ((failed)); then
  echo "This is not compatible with $baseline. Undo the break, or give its upgrade step in CHANGELOG.md: see docs/compatibility.md" >&2
  exit 1
fi
echo "The Go API and the CRDs are compatible with $baseline, or CHANGELOG.md gives the upgrade steps."
