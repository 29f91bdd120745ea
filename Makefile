# `make lint` runs the whole of go vet. Real-server tests mostly wait, so more of them run at once than a small machine
# has cores, though not so many that a large one starts dozens of control planes. The linker and the tests are quicker
# when they collect garbage less often.
TEST = GOGC=400 go test -vet=off -timeout 20m -parallel 6

E2E = cmd/trimtab pkg/localcluster/localrun test/clusters test/operations test/release test/scaffold test/soak test/upgrade
# except lists the packages that match a pattern, but for those in the folders that a regular expression matches.
except = $$(go list $(1) | grep -vE '/($(2))(/|$$)')
space := $(subst ,, )
QUICK = $(call except,./...,$(subst $(space),|,$(E2E)))
FRAMEWORK = $(call except,./pkg/...,pkg/(apis|client|podmeta|localcluster|reconciler/[a-z]+))

# go.mod names the oldest supported libraries, and these are the newest.
NEWEST = sigs.k8s.io/controller-runtime@v0.25.3 \
	$(patsubst %,k8s.io/%@v0.37.2,api apiextensions-apiserver apimachinery apiserver client-go component-base component-helpers)

.PHONY: build test e2e test-race test-short test-tables-real corpus bench soak fuzz lint generate verify cluster

build: ## Write bin/trimtab, bin/controller and bin/webhook.
	go build -o bin/ ./cmd/...

test: cluster ## Run the unit, table and real-server tests.
	$(TEST) -p 4 $(QUICK)

e2e: cluster ## Run the suites that run whole programs or need several clusters.
	$(TEST) -p 2 $(E2E:%=./%/...)

test-race: cluster bin/newest.mod ## Compile everything with the newest libraries, and test the framework, or PACKAGES, with them under the race detector.
	CGO_ENABLED=1 go list -race -modfile=bin/newest.mod -export -test ./... >/dev/null
	CGO_ENABLED=1 $(TEST) -p 2 -race -modfile=bin/newest.mod $(or $(PACKAGES),$(FRAMEWORK))

bin/newest.mod: go.mod go.sum Makefile
	mkdir -p bin
	cp go.mod bin/newest.mod
	cp go.sum bin/newest.sum
	go get -modfile=$@ $(NEWEST)
	go mod tidy -modfile=$@

.DELETE_ON_ERROR:

test-short: ## Run the tests that need no control plane.
	$(TEST) -short ./...

test-tables-real: cluster ## Run the bundled reconcilers' and the examples' tables on a real control plane.
	TRIMTAB_TEST_CLUSTER=real $(TEST) -p 5 ./pkg/reconciler/... ./examples/website/... ./examples/database/...

corpus: cluster ## Check against other projects' files: make corpus CORPUS=FOLDER
	@test -d "$(CORPUS)" || { echo "CORPUS must name the folder that holds oam/, crossplane/, sig-apps/ and podmeta-yunikorn.json" >&2; exit 2; }
	TRIMTAB_CORPUS="$$(cd "$(CORPUS)" && pwd)" $(TEST) -count 1 -run '^TestCorpus' \
		$$(grep -rl --include '*_test.go' '^func TestCorpus' . | xargs -n 1 dirname | sort -u)

BENCH ?= .
COUNT ?= 3
bench: cluster bin/newest.mod ## Measure beside Knative and the newest controller-runtime: make bench BENCH=Dispatch COUNT=3
	@# Each round runs every contender, so that a machine's drift falls on all alike. The first also checks them.
	(export GOFLAGS="$$(go env GOFLAGS) -modfile=$(CURDIR)/bin/newest.mod"; tests=.; for round in $$(seq $(COUNT)); do \
		go test -vet=off -timeout 0 -run "$$tests" -bench '$(BENCH)' -benchtime 1x ./test/bench || exit; tests='^$$'; \
	done) >bin/bench.txt || { cat bin/bench.txt; exit 1; }
	go -C hack/tools tool benchstat -confidence 0.75 ../../bin/bench.txt

SEED ?= 0
KILLS ?= 100
ROUNDS ?= 4
soak: cluster ## Run the real processes under churn and faults: make soak SEED=7 KILLS=100 ROUNDS=4
	go test -vet=off -timeout 0 -count 1 -v ./test/soak -soak.long -soak.seed $(SEED) -soak.kills $(KILLS) -soak.rounds $(ROUNDS)

FUZZTIME ?= 30s
fuzz: ## Run each fuzz target in turn: make fuzz FUZZTIME=5m
	hack/fuzz.sh $(FUZZTIME)

lint: ## Type-check, and run golangci-lint, which must be on PATH.
	go build ./...
	go vet ./...
	golangci-lint run

generate: ## Regenerate clients, informers, CRDs, third_party/ and what is generated in docs/.
	hack/update-codegen.sh
	hack/update-licenses.sh
	go run ./hack/reference
	go test -vet=off ./test/docs -run TestBlocks -update

verify: ## Check that generated files and go.mod are up to date, and that the API is compatible with the last release.
	hack/verify-codegen.sh
	hack/update-licenses.sh --verify
	go run ./hack/reference --verify
	hack/verify-compatibility.sh
	go mod tidy -diff
	go -C hack/tools mod tidy -diff

cluster:
	@go run ./hack/warmcluster
