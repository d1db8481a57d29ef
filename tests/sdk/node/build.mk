SDK_LIBRARIES += node
SDK_SELLERS += node

$(SDK_BUILD)/adapter-node:
	$(call sdk_launcher,node $(abspath tests/sdk/node/adapter.js))

$(SDK_BUILD)/seller-node:
	$(call sdk_launcher,$(abspath scripts/examples/flash_sale.js))

PLAIN_TESTS += $(SDK_BUILD)/library-node
$(SDK_BUILD)/library-node: $(BUILD)/obj/tests/sdk/node/library.o $(CHECK_MAIN) $(SUPPORT) | all
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CHECK_LIBRARIES) $(LIBRARIES)
