$(BUILD)/tests/scripts/flash_sale: private LIBRARIES += -lpq
