# make test-threads   runs the tests of libpicket under ThreadSanitizer, as the full suite does too
#
# Only the library and the tests are rebuilt, in $(BUILD)/threads. The daemon is the plain one.
# forks.c is left out: the sanitizer cannot follow a forked child that starts threads.

THREAD_BUILD := $(BUILD)/threads
THREAD_SANITIZER := -fsanitize=thread
THREAD_TESTS := $(patsubst tests/client/%.c,$(BUILD)/tests/client/%-tsan,\
	$(filter-out %/forks.c,$(wildcard tests/client/*.c)))
THREAD_LIBRARY := $(LIBPICKET_OBJECTS:$(BUILD)/%=$(THREAD_BUILD)/%)
PLAIN_TESTS += $(THREAD_TESTS)

$(THREAD_BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(TEST_PREPROCESS) -O1 $(THREAD_SANITIZER) -c -o $@ $<

$(THREAD_TESTS): $(BUILD)/tests/client/%-tsan: $(THREAD_BUILD)/obj/tests/client/%.o \
		$(THREAD_LIBRARY) $(CHECK_MAIN) \
		$(SUPPORT) | $(BUILD)/picketd
	@mkdir -p $(@D)
	$(LINK) $(THREAD_SANITIZER) -o $@ $^ $(CHECK_LIBRARIES) $(LIBRARIES)

tests/client/linking.sh: | library

.PHONY: test-threads
test-threads: $(THREAD_TESTS)
	@tests/support/run-tests $(THREAD_BUILD)/test-logs $^

-include $(wildcard $(THREAD_BUILD)/obj/*/*/*.d)
