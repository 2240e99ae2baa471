RD := _out/rd
LINT_VERSION := v2.15.0
LINT := _out/tools/$(LINT_VERSION)/golangci-lint
RECIPE := lima/internal/image/recipe
PERL_SCRIPTS := $(wildcard $(RECIPE)/root/usr/libexec/rd/*.pl)
SCRIPTS := .ci/run $(filter-out %.pl,$(wildcard .ci/*.sh itest/bench/*.sh $(RECIPE)/*.sh $(RECIPE)/root/usr/libexec/rd/*)) $(RECIPE)/init
FAULTS ?= 200
SEED ?= 1
ROUNDS ?= 5
FUZZTIME ?= 1m
KUBERNETES_VERSIONS ?= 1.33.4 1.34.3

.PHONY: build run test test-workday test-kubernetes kubernetes-bundle test-short soak bench fuzz docs lint clean

build:
	go build -o $(RD) ./cmd/rd

run:
	.ci/setup.sh run
	$(MAKE) build
	$(RD) start
	.ci/hello.sh $(RD)
	$(RD) tree

test:
	.ci/setup.sh test
	go test -race -count=1 -timeout 80m $(TESTFLAGS) ./...

test-workday:
	.ci/setup.sh test
	go test -race -tags workday -count=1 -timeout 60m $(TESTFLAGS) ./itest/workday

test-kubernetes:
	.ci/setup.sh test
	go test -race -tags kubernetes -count=1 -timeout 90m -run ClustersLife $(TESTFLAGS) ./itest

kubernetes-bundle:
	.ci/kubernetes-bundle.sh _out/kubernetes $(KUBERNETES_VERSIONS)

test-short:
	.ci/setup.sh test
	go test -race -count=1 -short $(TESTFLAGS) ./...

soak:
	.ci/setup.sh test
	go test -tags soak -count=1 -v -timeout 0 ./itest/soak -faults $(FAULTS) -seed $(SEED) -cache "$(RD_TEST_CACHE)"

bench:
	.ci/setup.sh bench
	go test -run '^$$' -bench . ./supervisor
	go test -tags bench -count=1 -v -timeout 0 ./itest/bench -rounds $(ROUNDS)

fuzz:
	go test -run '^$$' -fuzz FuzzEdit -fuzztime $(FUZZTIME) ./config

docs:
	go test -count=1 -run ReferencePage ./config -update

lint: $(LINT)
	.ci/setup.sh lint
	go vet -tags bench,soak,workday,kubernetes ./...
	go -C itest/clients vet ./...
	$(LINT) run
	shellcheck $(SCRIPTS)
	for script in $(PERL_SCRIPTS); do perl -c $$script || exit; done

$(LINT):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf _out
