# See README.md. Each library's folder adds to SDK_LIBRARIES and SDK_SELLERS.

SDK_BUILD := $(BUILD)/tests/sdk

# A recipe that makes the target a script, which runs this command with its own arguments.
define sdk_launcher
	@mkdir -p $(@D)
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(1)' >$@ && chmod +x $@
endef

include $(wildcard tests/sdk/*/build.mk)

SDK_SUITES := $(SDK_LIBRARIES:%=$(SDK_BUILD)/conformance-%)
PLAIN_TESTS += $(SDK_SUITES)

# One program under several names, so that the libraries are tested side by side.
$(SDK_SUITES): $(SDK_BUILD)/conformance-%: $(call objects,tests/sdk/suite/*.c) $(CHECK_MAIN) \
		$(SUPPORT) | $(SDK_BUILD)/adapter-% $(BUILD)/picketd
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(SUPPORT) $(CHECK_LIBRARIES) $(LIBRARIES)

-include $(wildcard $(BUILD)/obj/tests/sdk/*/*.d)

$(BUILD)/tests/scripts/examples: | $(SDK_SELLERS:%=$(SDK_BUILD)/seller-%)
