RD := _out/rd
LINT_VERSION := v2.15.0
LINT := _out/tools/$(LINT_VERSION)/golangci-lint
NFPM_VERSION := v2.48.0
NFPM := _out/tools/nfpm-$(NFPM_VERSION)/nfpm
# The integration tests drive Linux itself.
PORTABLE := ./actors/... ./cmd/... ./config/... ./lima/... ./messages/... ./supervisor/...
RECIPE := lima/guest/rootfs/recipe
PERL_SCRIPTS := $(wildcard $(RECIPE)/root/usr/libexec/rd/*.pl)
SCRIPTS := .ci/run $(filter-out %.pl,$(wildcard .ci/*.sh .ci/dist/*.sh itest/*/*.sh $(RECIPE)/*.sh $(RECIPE)/../cloud/*.sh $(RECIPE)/root/usr/libexec/rd/*)) $(RECIPE)/init
FAULTS ?= 200
SEED ?= 1
ROUNDS ?= 5
FUZZTIME ?= 1m
KUBERNETES_VERSIONS ?= 1.33.4 1.34.3

.PHONY: build run dist test test-workday test-kubernetes test-images test-arm64 test-wine kubernetes-bundle test-short soak bench fuzz docs lint clean

build:
	go build -o $(RD) ./cmd/rd

run:
	.ci/setup.sh run
	$(MAKE) build
	$(RD) start
	.ci/hello.sh $(RD)
	$(RD) tree

dist: $(NFPM)
	.ci/dist/build.sh $(NFPM) _out/dist

test:
	.ci/setup.sh test
	go test -race -count=1 -timeout 80m $(TESTFLAGS) ./...

test-workday:
	.ci/setup.sh test
	go test -race -tags workday -count=1 -timeout 60m $(TESTFLAGS) ./itest/workday

test-kubernetes:
	.ci/setup.sh test
	go test -race -tags kubernetes -count=1 -timeout 90m -run ClustersLife $(TESTFLAGS) ./itest

test-images:
	.ci/setup.sh images
	go test -tags images -p 1 -count=1 -timeout 90m -run 'Refreshed|CloudImage' $(TESTFLAGS) ./itest ./itest/cloud

test-arm64:
	.ci/setup.sh arm64
	go test -tags armguest -count=1 -timeout 60m -run ARM64 $(TESTFLAGS) ./itest

test-wine:
	.ci/setup.sh wine
	.ci/wine.sh -count=1 $(TESTFLAGS) ./supervisor/... ./config/...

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
	go test -count=1 -run ReferencePage ./config ./cmd/rd -update

lint: $(LINT)
	.ci/setup.sh lint
	go vet -tags bench,soak,workday,kubernetes,images,armguest ./...
	GOOS=darwin GOARCH=arm64 go vet $(PORTABLE)
	GOOS=windows GOARCH=amd64 go vet $(PORTABLE)
	go -C itest/clients vet ./...
	$(LINT) run
	shellcheck $(SCRIPTS)
	for script in $(PERL_SCRIPTS); do perl -c $$script || exit; done

$(LINT):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(NFPM):
	GOBIN="$(abspath $(@D))" go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

clean:
	rm -rf _out
