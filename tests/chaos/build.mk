# make chaos [DURATION=seconds] [SEED=n] [TOPOLOGY='sentinel cluster']
#
# The test suite has a short run (run.sh), and the checker's own test.

DURATION ?= 300
TOPOLOGY ?= sentinel cluster

CHAOS := $(BUILD)/tests/chaos/chaos
CHAOS_CHECKER_TEST := $(BUILD)/tests/chaos/checker_test
TESTS += $(CHAOS_CHECKER_TEST)

$(CHAOS): $(filter-out %_test.o,$(call objects,tests/chaos/*.c)) $(SUPPORT) | $(BUILD)/picketd
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(CHAOS_CHECKER_TEST): $(call objects,tests/chaos/checker*.c tests/chaos/history.c) $(CHECK_MAIN) \
		$(SUPPORT)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CHECK_LIBRARIES) $(LIBRARIES)

tests/chaos/run.sh: | $(CHAOS)

.PHONY: chaos
chaos: $(CHAOS)
	@BUILD=$(BUILD) tests/chaos/run.sh $(DURATION) $(or $(SEED),$$(date +%s)) $(TOPOLOGY)
