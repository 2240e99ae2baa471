RD := _out/rd
LINT_VERSION := v2.15.0
LINT := _out/tools/$(LINT_VERSION)/golangci-lint
RECIPE := lima/internal/image/recipe
SCRIPTS := .ci/run $(wildcard .ci/*.sh $(RECIPE)/*.sh $(RECIPE)/root/usr/libexec/rd/*) $(RECIPE)/init
FAULTS ?= 200
SEED ?= 1
FUZZTIME ?= 1m

.PHONY: build run test test-short soak fuzz docs lint clean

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

test-short:
	.ci/setup.sh test
	go test -race -count=1 -short $(TESTFLAGS) ./...

soak:
	.ci/setup.sh test
	go test -tags soak -count=1 -v -timeout 0 ./itest/soak -faults $(FAULTS) -seed $(SEED) -cache "$(RD_TEST_CACHE)"

fuzz:
	go test -run '^$$' -fuzz FuzzEdit -fuzztime $(FUZZTIME) ./config

docs:
	go test -count=1 -run ReferencePage ./config -update

lint: $(LINT)
	.ci/setup.sh lint
	go vet -tags soak ./...
	$(LINT) run
	shellcheck $(SCRIPTS)

$(LINT):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf _out
