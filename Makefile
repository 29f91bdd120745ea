# `make lint` runs the whole of go vet. Three packages at once keep a small machine busy, and a large one from
# starting dozens of control planes.
TEST = go test -vet=off -timeout 20m -p 3

.PHONY: build test test-race test-short test-tables-real corpus bench soak fuzz lint generate verify cluster

build: ## Write bin/trimtab, bin/controller and bin/webhook.
	go build -o bin/ ./cmd/...

test: cluster ## Run the unit, table and real-server tests.
	$(TEST) ./...

test-race: cluster ## Run them all under the race detector, or some: make test-race PACKAGES=./pkg/children
	GOFLAGS="$$GOFLAGS -race" $(TEST) $(or $(PACKAGES),./...)

test-short: ## Run the tests that need no control plane.
	$(TEST) -short ./...

test-tables-real: cluster ## Run the bundled reconcilers' and the examples' tables on a real control plane.
	TRIMTAB_TEST_CLUSTER=real $(TEST) ./pkg/reconciler/... ./examples/website/...

corpus: cluster ## Check against other projects' files: make corpus CORPUS=FOLDER
	@test -d "$(CORPUS)" || { echo "CORPUS must name the folder that holds oam/, crossplane/, sig-apps/ and podmeta-yunikorn.json" >&2; exit 2; }
	TRIMTAB_CORPUS="$$(cd "$(CORPUS)" && pwd)" $(TEST) -count 1 -run '^TestCorpus' \
		$$(grep -rl --include '*_test.go' '^func TestCorpus' . | xargs -n 1 dirname | sort -u)

BENCH ?= .
COUNT ?= 3
bench: cluster ## Measure beside Knative and controller-runtime: make bench BENCH=Dispatch COUNT=3
	mkdir -p bin
	@# Each round runs every contender, so that a machine's drift falls on all alike. The first also checks them.
	(tests=.; for round in $$(seq $(COUNT)); do \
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
