version: "2"
linters:
  enable:
  - bodyclose
  - depguard
  - errorlint
  - gocritic
  - misspell
  - nilerr
  - noctx
  - nolintlint
  - revive
  - unconvert
  - unparam
  # `make lint` runs go vet itself.
  disable: [govet]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        framework:
          files: ["**/pkg/**", "!**/pkg/reconciler/*/**", "!**/pkg/apis/**", "!**/pkg/client/**"]
          deny:
          - pkg: github.com/trimtab-dev/trimtab/pkg/reconciler/
            desc: the framework imports no bundled reconciler
          - pkg: github.com/trimtab-dev/trimtab/internal
            desc: the framework imports nothing of the bundled reconcilers'
          - pkg: github.com/trimtab-dev/trimtab/pkg/apis
            desc: the framework imports no Trimtab API type
          - pkg: github.com/trimtab-dev/trimtab/pkg/client
            desc: the framework imports no Trimtab API type
          - pkg: github.com/trimtab-dev/trimtab/config
            desc: the framework imports no Trimtab manifest
          - pkg: cuelang.org
            desc: importers must not link CUE
          - pkg: helm.sh
            desc: importers must not link Helm
        bundled:
          files: ["**/pkg/reconciler/*/**"]
          deny:
          - pkg: github.com/trimtab-dev/trimtab/pkg/internal
            desc: bundled reconcilers use only the public API; if they need more, the API is wrong
        shared:
          files: ["${base-path}/internal/**", "!${base-path}/internal/process/bundle/**", "!$test"]
          deny:
          - pkg: github.com/trimtab-dev/trimtab/pkg/reconciler/
            desc: bundled reconcilers import internal, not the other way
        controller-runtime:
          files: ["!**/pkg/adapter/controllerruntime/**", "!**/examples/**", "!**/test/bench/**", "!$test"]
          deny:
          - pkg: sigs.k8s.io/controller-runtime
            desc: only its adapter links controller-runtime
  exclusions:
    presets: [std-error-handling]
    rules:
    # A test's helper may spell out an argument for its reader's sake.
    - path: _test\.go
      linters: [unparam]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
