SDK_LIBRARIES += go
SDK_SELLERS += go

# GO_TEST_FLAGS=-race builds these with the race detector.
$(BUILD)/tests/sdk/adapter-go: tests/sdk/go/adapter/main.go $(GO_SOURCES) | $(GO_LINK)
	$(GO_ENV) go build $(GO_TEST_FLAGS) -o $@ $<

$(BUILD)/tests/sdk/seller-go: scripts/examples/flash_sale.go $(GO_SOURCES) | $(GO_LINK)
	$(GO_ENV) go build $(GO_TEST_FLAGS) -o $@ $<

$(BUILD)/tests/sdk/idioms-go: tests/sdk/go/idioms/idioms_test.go $(GO_SOURCES) | $(GO_LINK)
	$(GO_ENV) go test -c -vet=off $(GO_TEST_FLAGS) -o $@ ./$(<D)

PLAIN_TESTS += $(BUILD)/tests/sdk/library-go
$(BUILD)/tests/sdk/library-go: $(BUILD)/obj/tests/sdk/go/library.o $(CHECK_MAIN) $(SUPPORT) | all \
		$(BUILD)/tests/sdk/idioms-go $(BUILD)/picket-go.tar.gz
	$(LINK) -o $@ $^ $(CHECK_LIBRARIES) $(LIBRARIES)
