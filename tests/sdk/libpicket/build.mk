SDK_LIBRARIES += libpicket

$(SDK_BUILD)/adapter-libpicket: $(BUILD)/obj/tests/sdk/libpicket/adapter.o $(BUILD)/libpicket.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)
