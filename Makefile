# Needs only Go and make. `make demo ARGS='--for 30s'` passes ARGS on.
GO ?= go
export CGO_ENABLED := 0
LINT_VERSION := v2.15.0
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/freshet
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint

.PHONY: build test demo cluster-demo bench bench-flink bench-cluster dist lint clean

build:
	$(GO) build -o bin/freshet ./cmd/freshet

# Black-box tests build the server themselves, which Go's test cache cannot see.
test:
	$(GO) test -count=1 ./...

demo: build
	@bin/freshet demo $(ARGS)

# Also needs etcd and SeaweedFS, which it installs if there is micromamba.
cluster-demo: build
	$(GO) build -o bin/cluster-demo ./cmd/freshet/clusterdemo
	@bin/cluster-demo $(ARGS)

bench: build
	$(GO) run ./cmd/freshet-bench $(ARGS)

bench-flink: build
	$(GO) run ./cmd/freshet-bench --flink $(ARGS)

bench-cluster: build
	$(GO) run ./cmd/freshet-bench --cluster $(ARGS)

VERSION ?= $(shell git describe --tags --always --dirty)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= bin/dist
DIST_FLAGS ?= -trimpath
dist:
	GOFLAGS='$(shell $(GO) env GOFLAGS) $(DIST_FLAGS)' $(GO) run ./cmd/freshet/dist '$(VERSION)' '$(DIST)' $(TARGETS)

lint: $(LINT)
	@unformatted=$$("$$($(GO) env GOROOT)/bin/gofmt" -l .) && test -z "$$unformatted" || \
		{ echo "run gofmt -w on:" $$unformatted; exit 1; }
	$(GO) vet -tags integration ./...
	$(LINT) run ./...

$(LINT):
	GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf bin
