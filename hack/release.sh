#!/usr/bin/env bash
# Builds the commit at HEAD into dist/VERSION: an archive for each platform, the manifests, and checksums.txt.
# With KO_DOCKER_REPO set, ko also pushes the images there, and release.yaml names them by digest.
#
# The same commit, version, Go release and images give the same bytes. A failure leaves dist/ as it was.
# It keeps to bash 3.2 and to the options that GNU's and BSD's tools share, for macOS.
set -euo pipefail

supported="linux/amd64 linux/arm64 darwin/amd64 darwin/arm64"
refuse() { echo "$0: $*" >&2 && exit 2; }

[[ $# -gt 0 && $1 != -* ]] || refuse "usage: hack/release.sh VERSION [PLATFORM...], with platforms from $supported"
version=$1
shift
export LC_ALL=C

# Go takes no other major version under this module path, and neither Go nor an image's tag takes +metadata.
number='(0|[1-9][0-9]*)'
word="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
semver="^v[01]\\.$number\\.$number(-$word(\\.$word)*)?\$"
[[ $version =~ $semver ]] || refuse "'$version' is not a version of this module: write v0.MINOR.PATCH or v1.MINOR.PATCH, as in v0.1.0 or v1.2.0-rc.1"

for platform in "$@"; do
  [[ $platform != *" "* && " $supported " == *" $platform "* ]] || refuse "'$platform' is not one of $supported"
done
platforms=$(echo "${*:-$supported}" | tr ' ' '\n' | sort -u)
image_platforms=$(echo "$platforms" | sed -n '/^linux/p' | paste -s -d , -)
if [[ -n ${KO_DOCKER_REPO:-} ]]; then
  command -v ko >/dev/null || refuse "KO_DOCKER_REPO is set, but ko is not on PATH"
  [[ -n $image_platforms ]] || refuse "KO_DOCKER_REPO is set, but images need a linux platform"
fi

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"
[[ -e .git ]] || refuse "$root is not a git checkout, and a release is built from a commit"
commit=$(git rev-parse --verify HEAD)
changes=$(git status --porcelain --untracked-files=normal)
[[ -z $changes ]] || refuse "commit or remove these changes first:"$'\n'"$changes"
if tagged=$(git rev-parse -q --verify "refs/tags/$version^{commit}") && [[ $tagged != "$commit" ]]; then
  refuse "the tag $version is on $tagged, not on HEAD: check it out, or take another version"
fi
SOURCE_DATE_EPOCH=$(git log -1 --no-show-signature --format=%ct)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
out=$scratch/out
mkdir "$scratch/source" "$out"
# A copy of the commit holds no ignored file, and does not change while it is built.
git -c core.autocrlf=false archive "$commit" | tar -x -f - -C "$scratch/source"
cd "$scratch/source"

unset GOOS GOARCH
export GOFLAGS=-buildvcs=false GOWORK=off GOAMD64=v1 GOARM64=v8.0 SOURCE_DATE_EPOCH
stamp=$(go list -m)/internal/process/version
for platform in $platforms; do
  echo "Building $platform" >&2
  # Keep these flags and those in .ko.yaml the same.
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -gcflags=all=-dwarf=false \
    -ldflags "-s -w -X $stamp.release=$version -X $stamp.commit=$commit" -o "$scratch/$platform/trimtab" ./cmd/trimtab
done

# stream TITLE FILE... joins manifests.
stream() {
  echo "# Trimtab $version: $1"
  shift
  for file in "$@"; do
    echo "---"
    # Unlike cat, it ends a last line that lacks its newline.
    awk 1 "$file"
  done
}
stream "the CustomResourceDefinitions of trimtab.dev." config/*-crd-*.yaml >"$out/crds.yaml"
stream "the Application of app.k8s.io, for a cluster that lacks it." config/optional/app-k8s-io-crd.yaml >"$out/app-k8s-io-crd.yaml"
if [[ -n ${KO_DOCKER_REPO:-} ]]; then
  stream "a whole installation, CRDs included. Install it with kubectl apply -f." config/*.yaml >"$scratch/unresolved.yaml"
  TRIMTAB_VERSION=$version TRIMTAB_COMMIT=$commit ko resolve --base-import-paths --tags "$version" \
    --platform "$image_platforms" --image-user 65532:65532 \
    --image-label "org.opencontainers.image.version=$version,org.opencontainers.image.revision=$commit" \
    -f "$scratch/unresolved.yaml" >"$out/release.yaml"
else
  stream "a whole installation, CRDs included, but its images are NOT BUILT. After kubectl apply its pods cannot start.
# Install it with ko apply -f, from a checkout of $commit." config/*.yaml >"$out/release.yaml"
fi

for platform in $platforms; do
  cp -R LICENSE third_party "$out"/*.yaml "$scratch/$platform/"
  name=trimtab_${version}_${platform%/*}_${platform#*/}
  go run ./hack/pack "$scratch/$platform" "$name" "$SOURCE_DATE_EPOCH" >"$out/$name.tar.gz"
done
cd "$out"
if command -v sha256sum >/dev/null; then sha256sum -- *; else shasum -a 256 -- *; fi >"$scratch/checksums.txt"
mv "$scratch/checksums.txt" .

cd "$root"
mkdir -p dist
rm -rf "dist/$version"
mv "$out" "dist/$version"
ls -d "dist/$version"/*
if [[ -z ${KO_DOCKER_REPO:-} ]]; then
  echo "warning: KO_DOCKER_REPO is not set, so no image was built: release.yaml keeps its ko:// names, and needs ko apply" >&2
fi
