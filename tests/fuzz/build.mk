# make fuzz [FUZZ_SECONDS=5] [ONLY=requests]   runs each libFuzzer target under ASan and UBSan
#
# Each starts from tests/fuzz/seeds, keeps what it finds in $(BUILD)/fuzz/corpus, and leaves an input
# that fails in $(BUILD)/fuzz. To replay that: $(BUILD)/fuzz/fuzz-TARGET FILE.

FUZZ_SECONDS ?= 5
FUZZ_TARGETS := requests records recovery config discovery opening link web
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS)
FUZZ_SEEDS_config := conf
FUZZ_LINK_config := -Wl,--wrap=secret_read,--wrap=tls_server_context,--wrap=tls_client_context

$(BUILD)/fuzz-parts.a: $(call objects,tests/fuzz/rig.c tests/sim/dataset.c tests/sim/run.c \
		$(patsubst %,src/%/*.c,base protocol locks store core front link web service os discovery) \
		src/redis/questions.c src/config/*.c \
		src/server/opening.c src/server/proxy_header.c)
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/sim/small_ring.o $(BUILD)/fuzz-parts.a
	$(LINK) -fsanitize=fuzzer -Wl,--wrap=history_new $(FUZZ_LINK_$*) -o $@ $^ $(LIBRARIES)

.PRECIOUS: $(BUILD)/fuzz-%
.PHONY: fuzz

run-fuzz-%: $(BUILD)/fuzz-%
	@mkdir -p $(BUILD)/corpus/$*
	@$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=60 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* tests/fuzz/seeds/$* $(FUZZ_SEEDS_$*) >$(BUILD)/$*.log 2>&1 \
		|| { grep -av '^#' $(BUILD)/$*.log | tail -n 60; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $(BUILD)/$*.log)"

fuzz:
	@$(MAKE) --no-print-directory $(addprefix run-fuzz-,$(or $(ONLY),$(FUZZ_TARGETS))) \
		BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_FLAGS)'

# This test drives the same rig.
$(BUILD)/tests/unit/deadlocks_model: $(call objects,tests/fuzz/rig.c tests/sim/dataset.c \
		tests/sim/run.c tests/sim/small_ring.c)
$(BUILD)/tests/unit/deadlocks_model: private LINK += -Wl,--wrap=history_new
