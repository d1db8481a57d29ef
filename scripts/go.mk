# Building, lint and format for all Go.
#
# make go-package   packs the library's module as $(BUILD)/picket-go.tar.gz
#
# Tests and examples take their dependencies from Debian, which ships them as a GOPATH. So they are
# built that way, and nothing is fetched.

GO_SOURCES := $(wildcard src/sdk/go/*.go)
GO_LINK := $(BUILD)/sdk/gopath/src/picket
GO_ENV := GO111MODULE=off GOFLAGS=-buildvcs=false \
	GOPATH=$(abspath $(BUILD))/sdk/gopath:/usr/share/gocode

$(GO_LINK):
	@mkdir -p $(@D)
	ln -sfn $(abspath src/sdk/go) $@

.PHONY: go-package
go-package: $(BUILD)/picket-go.tar.gz

$(BUILD)/picket-go.tar.gz: $(wildcard src/sdk/go/*)
	@mkdir -p $(@D)
	tar -czf $@ --transform 's|^src/sdk/go|picket|' $^

LINT_GO = $(filter %.go,$(FILES))
# The worker for etcd needs all of gRPC, so it is vetted where the benchmark builds it.
LINT_GO_PACKAGES = $(addprefix ./,$(filter-out %/bench/etcd/,$(dir $(LINT_GO))))
# Debian has given it both names.
STATICCHECK ?= $(firstword $(shell command -v go-staticcheck) staticcheck)

.PHONY: lint-go format-go
lint-each: lint-go
format: format-go

format-go:
	$(call on_files,@gofmt -s -w,$(LINT_GO))

lint-go: | $(GO_LINK)
	$(if $(LINT_GO),! gofmt -s -d $(LINT_GO) | grep .)
	$(call on_files,$(GO_ENV) go vet,$(LINT_GO_PACKAGES))
	$(call on_files,$(GO_ENV) $(STATICCHECK) -checks all,$(LINT_GO_PACKAGES))
