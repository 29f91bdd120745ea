# These are the flags of hack/release.sh, so that images and archives share their compiled packages.
defaultEnv:
- CGO_ENABLED=0
defaultFlags:
- -trimpath
- -gcflags=all=-dwarf=false
defaultLdflags:
- -s -w
- -X github.com/trimtab-dev/trimtab/internal/version.release={{index .Env "TRIMTAB_VERSION"}}
- -X github.com/trimtab-dev/trimtab/internal/version.commit={{index .Env "TRIMTAB_COMMIT"}}
