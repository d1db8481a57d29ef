SDK_LIBRARIES += node
SDK_SELLERS += node

$(SDK_BUILD)/adapter-node:
	$(call sdk_launcher,node $(abspath tests/sdk/node/adapter.js))

$(SDK_BUILD)/seller-node:
	$(call sdk_launcher,$(abspath scripts/examples/flash_sale.js))
