# These are the flags of hack/release.sh, so that images and archives share their compiled packages.
# They are given for each program because ko 0.18 ignores defaultFlags.
builds:
- id: controller
  main: ./cmd/controller
  flags: &flags [-trimpath, -gcflags=all=-dwarf=false]
- id: webhook
  main: ./cmd/webhook
  flags: *flags
defaultEnv:
- CGO_ENABLED=0
defaultLdflags:
- -s -w
- -X github.com/trimtab-dev/trimtab/internal/process/version.release={{index .Env "TRIMTAB_VERSION"}}
- -X github.com/trimtab-dev/trimtab/internal/process/version.commit={{index .Env "TRIMTAB_COMMIT"}}
